package gale.bench;

/** The nine fields of a wide tuple. */
public record Order(
        String customer,
        long id,
        long quantity,
        double price,
        boolean express,
        String product,
        String channel,
        String note,
        Address address) {

    /** The struct that travels as one field of a wide tuple. */
    public record Address(String street, String city, long zip, long floor) {}

    /** Parses comma-separated fields, in the order of their declaration; the price is in cents. */
    public static Order parse(String line) {
        String[] fields = line.split(",");
        return new Order(
                fields[0],
                Long.parseLong(fields[1]),
                Long.parseLong(fields[2]),
                Long.parseLong(fields[3]) / 100.0,
                Boolean.parseBoolean(fields[4]),
                fields[5],
                fields[6],
                fields[7],
                new Address(fields[8], fields[9], Long.parseLong(fields[10]), Long.parseLong(fields[11])));
    }

    /** Uses every field, so that a sink has to read them all. */
    public long amount() {
        long numbers = id + quantity + (long) price + address.zip + address.floor + (express ? 1 : 0);
        int texts = product.length() + channel.length() + note.length();
        return numbers + texts + address.street.length() + address.city.length();
    }
}
