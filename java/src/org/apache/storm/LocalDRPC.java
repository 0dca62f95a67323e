package org.apache.storm;

import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.storm.generated.DRPCExceptionType;
import org.apache.storm.generated.DRPCExecutionException;
import org.apache.storm.generated.DRPCRequest;
import org.apache.storm.utils.ObjectReader;
import org.apache.storm.utils.ServiceRegistry;
import org.apache.storm.utils.Utils;

/** Takes the place of Storm's class of this name: a DRPC server for the topologies in this JVM. */
@SuppressWarnings({"try", "this-escape"})
public class LocalDRPC implements ILocalDRPC {
    private static final DRPCRequest NO_REQUEST = new DRPCRequest("", "");

    private final Map<String, Queue<DRPCRequest>> unfetched = new ConcurrentHashMap<>();
    private final Map<String, CompletableFuture<String>> unanswered = new ConcurrentHashMap<>();
    private final AtomicLong calls = new AtomicLong();
    private final int timeoutSecs = ObjectReader.getInt(Utils.readStormConfig().get("drpc.request.timeout.secs"));
    private final String serviceId = ServiceRegistry.registerService(this);

    @Override
    public String execute(String function, String arguments) throws DRPCExecutionException {
        DRPCRequest request = new DRPCRequest(arguments, Long.toString(calls.incrementAndGet()));
        CompletableFuture<String> answer = new CompletableFuture<>();
        unanswered.put(request.get_request_id(), answer);
        queue(function).add(request);
        try {
            return answer.orTimeout(timeoutSecs, TimeUnit.SECONDS).join();
        } catch (CompletionException failed) {
            throw failed.getCause() instanceof DRPCExecutionException known
                ? known : failure("Timed Out", DRPCExceptionType.SERVER_TIMEOUT);
        } finally {
            unanswered.remove(request.get_request_id());
            queue(function).remove(request);
        }
    }

    @Override
    public DRPCRequest fetchRequest(String function) {
        DRPCRequest request = queue(function).poll();
        return request == null ? NO_REQUEST : request;
    }

    @Override
    public void result(String id, String result) {
        unanswered.getOrDefault(id, new CompletableFuture<>()).complete(result);
    }

    @Override
    public void failRequest(String id) {
        failRequestV2(id, failure("Request failed", DRPCExceptionType.FAILED_REQUEST));
    }

    @Override
    public void failRequestV2(String id, DRPCExecutionException failure) {
        unanswered.getOrDefault(id, new CompletableFuture<>()).completeExceptionally(failure);
    }

    @Override
    public String getServiceId() {
        return serviceId;
    }

    @Override
    public void shutdown() {
        close();
    }

    @Override
    public void close() {
        ServiceRegistry.unregisterService(serviceId);
        unanswered.keySet().forEach(id ->
            failRequestV2(id, failure("Server Shutting Down", DRPCExceptionType.SERVER_SHUTDOWN)));
    }

    private Queue<DRPCRequest> queue(String function) {
        return unfetched.computeIfAbsent(function, absent -> new ConcurrentLinkedQueue<>());
    }

    private static DRPCExecutionException failure(String message, DRPCExceptionType type) {
        DRPCExecutionException failure = new DRPCExecutionException(message);
        failure.set_type(type);
        return failure;
    }
}
