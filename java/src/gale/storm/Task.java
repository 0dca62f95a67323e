package gale.storm;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.storm.Config;
import org.apache.storm.Thrift;
import org.apache.storm.generated.ComponentObject;
import org.apache.storm.generated.JavaObject;
import org.apache.storm.hooks.ITaskHook;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.utils.ReflectionUtils;
import org.apache.storm.utils.Utils;

/** One instance of a spout or bolt. The engine makes its calls on the executor's thread. */
abstract class Task {
    /** The engine's calls that carry no tuples, in the order of {@code Call} in {@code task.rs}. */
    enum Call { OPEN, ACTIVATE, DEACTIVATE, NEXT_TUPLE, WAKE, TICK, CLOSE }

    private static final Call[] CALLS = Call.values();
    private static final ThreadLocal<Task> OPENING = new InheritableThreadLocal<>();
    /** Given up when the heap has run out, so that there is room to say so. */
    private static byte[] spareHeap = new byte[1 << 20];

    final Worker worker;
    /** Gale's id for it. */
    final int id;
    final Port port;
    final Layout.Component component;
    final Map<String, Object> config;
    final TopologyContext context;
    final boolean isDebug;
    Emitter emitter;
    /** Where the engine puts a bolt's tuples, or the outcomes of a spout's trees. */
    ByteBuffer inbox;
    boolean hasCrashed;
    final Thread executor = Thread.currentThread();

    private final TaskMetrics metrics = new TaskMetrics(this);
    private final AtomicBoolean isOpen = new AtomicBoolean();

    Task(Worker worker, int id, Port port, Map<String, Object> config) {
        this.worker = worker;
        this.id = id;
        this.port = port;
        this.config = config;
        component = worker.layout.componentOf(id);
        context = worker.context(id, metrics.registered, isOpen);
        isDebug = Boolean.TRUE.equals(config.get(Config.TOPOLOGY_DEBUG));
    }

    /** The task that was last opened on this thread, or on the one that started it. */
    static Task current() {
        return OPENING.get();
    }

    /** Makes the user's object, and opens or prepares it. */
    abstract void open();

    /** Makes any other call. The inbox has {@code outcomes} for a spout. */
    abstract void handle(Call call, int outcomes);

    abstract void emitUntracked(String stream, List<Object> values);

    final void setInbox(ByteBuffer bytes) {
        inbox = bytes.order(ByteOrder.LITTLE_ENDIAN);
    }

    final void call(int ordinal, int outcomes) {
        Call call = CALLS[ordinal];
        try {
            if (call == Call.OPEN) {
                start();
            } else if (call == Call.CLOSE) {
                close(outcomes);
            } else if (!hasCrashed) {
                handle(call, outcomes);
                if (call == Call.WAKE) {
                    metrics.publishIfDue();
                }
            }
        } catch (Throwable thrown) {
            crash(thrown);
        }
    }

    private void start() {
        OPENING.set(this);
        Thread.currentThread().setName(component.id() + "-" + context.getThisTaskId());
        if (!worker.isLocalMode) {
            Thread.setDefaultUncaughtExceptionHandler(
                (thread, thrown) -> Objects.requireNonNullElse(current(), this).crash(thrown));
        }
        emitter = new Emitter(this);
        for (String hook : Json.<String>list(config.get(Config.TOPOLOGY_AUTO_TASK_HOOKS))) {
            context.addTaskHook(ReflectionUtils.<ITaskHook>newInstance(hook));
        }
        open();
        isOpen.set(true);
    }

    private void close(int outcomes) {
        if (isOpen.get()) {
            handle(Call.CLOSE, outcomes);
            context.getHooks().forEach(ITaskHook::cleanup);
            metrics.publishRegistry();
        }
        OPENING.remove();
        worker.taskClosed();
    }

    /** A spout, a bolt, or the description of a shell component. */
    static Object instantiate(ComponentObject serialized) {
        Object object = Utils.getSetComponentObject(serialized);
        return object instanceof JavaObject named ? Thrift.instantiateJavaObject(named) : object;
    }

    final boolean hasHooks() {
        return !context.getHooks().isEmpty();
    }

    public final void reportError(Throwable error) {
        port.request("error", Map.of("text", stackTrace(error)));
    }

    /** As in Storm, an uncaught exception ends the worker, which alone clears the component's statics and threads. */
    final void crash(Throwable thrown) {
        spareHeap = null;
        hasCrashed = true;
        try {
            String advice = !(thrown instanceof OutOfMemoryError) ? "" : "the JVM ran out of memory, with a heap of "
                + (Runtime.getRuntime().maxMemory() >> 20) + " MB; raise worker.heap.memory.mb: ";
            port.request("crash", Map.of("text", advice + stackTrace(thrown)));
        } catch (Throwable unreportable) {
            Runtime.getRuntime().halt(1);
        }
        if (worker.isLocalMode) {
            new Thread(() -> System.exit(1)).start();
        }
    }

    private static String stackTrace(Throwable error) {
        StringWriter text = new StringWriter();
        error.printStackTrace(new PrintWriter(text));
        return text.toString().stripTrailing();
    }
}
