package gale.storm;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** The tasks that get one emit, by Gale's ids. */
final class Targets {
    private int[] tasks = new int[4];
    private int size;

    void clear() {
        size = 0;
    }

    void add(int task) {
        if (size == tasks.length) {
            tasks = Arrays.copyOf(tasks, 2 * size);
        }
        tasks[size++] = task;
    }

    int size() {
        return size;
    }

    int get(int index) {
        return tasks[index];
    }

    /** What an emit returns to its caller. */
    List<Integer> stormIds(Layout layout) {
        List<Integer> ids = new ArrayList<>(size);
        for (int i = 0; i < size; i++) {
            ids.add(layout.stormId(tasks[i]));
        }
        return ids;
    }
}
