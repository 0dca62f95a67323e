package gale.bench;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.function.Consumer;

/** The user code of each workload, free of any engine. */
public final class Work {
    /** The one key under which a pass-through sink adds up its payloads. */
    public static final String PAYLOAD_KEY = "payload";

    private static final JsonFactory JSON = new JsonFactory();

    private Work() {}

    /** Splits at C's {@code isspace}, without the cost of a regular expression. */
    public static void words(String line, Consumer<String> out) {
        int start = 0;
        for (int end = 0; end <= line.length(); end++) {
            if (end == line.length() || isSpace(line.charAt(end))) {
                if (end > start) {
                    out.accept(line.substring(start, end));
                }
                start = end + 1;
            }
        }
    }

    private static boolean isSpace(char next) {
        return next == ' ' || next >= '\t' && next <= '\r';
    }

    /** Depends on an ASCII payload's size and its far end. */
    public static long payloadAmount(String payload) {
        return payload.length() + payload.charAt(payload.length() - 1);
    }

    /** Passes on the campaign of a JSON ad event, if the event is a view. */
    public static void viewedCampaign(String json, Consumer<String> out) {
        String campaign = null;
        boolean viewed = false;
        try (JsonParser parser = JSON.createParser(json)) {
            parser.nextToken();
            for (String field; (field = parser.nextFieldName()) != null; ) {
                parser.nextToken();
                switch (field) {
                    case "campaign_id" -> campaign = parser.getText();
                    case "event_type" -> viewed = parser.getText().equals("view");
                    default -> parser.skipChildren();
                }
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        if (viewed) {
            out.accept(campaign);
        }
    }
}
