package gale.storm;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.storm.LocalCluster;

/** Runs a jar's {@code main} for {@code gale jar} and {@code gale local}. */
final class Client {
    private Client() {}

    /** Returns the exit status. The JSON is made in {@code client.rs}. */
    static int run(byte[] json) {
        Thread.currentThread().setContextClassLoader(ClassLoader.getSystemClassLoader());
        Thread.currentThread().setName("main");
        Runtime.getRuntime().addShutdownHook(new Thread(NimbusCalls::cleanUp));
        Map<String, Object> command = Json.map(Json.read(json));
        String className = (String) command.get("class");
        Object arguments = Json.<String>list(command.get("arguments")).toArray(String[]::new);
        Method main;
        try {
            main =
                Class.forName(className, false, ClassLoader.getSystemClassLoader()).getMethod("main", String[].class);
        } catch (ClassNotFoundException | NoSuchMethodException absent) {
            System.err.println("error: the jar has no class " + className + " with a main method");
            return 1;
        } catch (LinkageError unusable) {
            System.err.println("error: " + className + " cannot be loaded: " + unusable);
            return 1;
        }
        main.setAccessible(true);
        Callable<Object> call = () -> main.invoke(null, arguments);
        try {
            if (command.get("local_ttl_secs") instanceof Number ttl) {
                LocalCluster.withLocalModeOverride(call, ttl.longValue());
                System.exit(0);
            }
            call.call();
            return 0;
        } catch (Exception | LinkageError thrown) {
            System.err.print("error: ");
            (thrown instanceof InvocationTargetException wrapper ? wrapper.getCause() : thrown).printStackTrace();
            return 1;
        }
    }
}
