import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/** Runs the tests' commands through HBase's own client. Each is a line, and an empty line ends its answer. */
public final class Shell {
    private Shell() {
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (Connection connection = ConnectionFactory.createConnection()) {
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                String[] words = line.split(" ");
                StringBuilder answer = new StringBuilder();
                try (Table table = connection.getTable(TableName.valueOf(words[1]))) {
                    run(connection, table, words, answer);
                }
                System.out.write(Bytes.toBytes(answer + "\n"));
                System.out.flush();
            }
        }
    }

    private static void run(Connection connection, Table table, String[] words, StringBuilder answer)
            throws Exception {
        switch (words[0]) {
            // create TABLE FAMILY...
            case "create" -> {
                TableDescriptorBuilder builder = TableDescriptorBuilder.newBuilder(table.getName());
                for (int at = 2; at < words.length; at++) {
                    builder.setColumnFamily(ColumnFamilyDescriptorBuilder.of(words[at]));
                }
                // No test crashes HBase itself, and a sync for each increment is slow on a busy machine.
                connection.getAdmin().createTable(builder.setDurability(Durability.SKIP_WAL).build());
            }
            case "exists" -> answer.append(connection.getAdmin().tableExists(table.getName())).append('\n');
            case "disable" -> connection.getAdmin().disableTable(table.getName());
            case "enable" -> connection.getAdmin().enableTable(table.getName());
            case "delete" -> table.delete(new Delete(Bytes.toBytes(words[2])));
            // put TABLE ROW FAMILY:QUALIFIER:TYPE:VALUE...
            case "put" -> {
                Put put = new Put(Bytes.toBytes(words[2]));
                for (int at = 3; at < words.length; at++) {
                    String[] cell = words[at].split(":", 4);
                    put.addColumn(Bytes.toBytes(cell[0]), Bytes.toBytes(cell[1]), encode(cell[2], cell[3]));
                }
                table.put(put);
            }
            // scan TABLE FAMILY:QUALIFIER:TYPE...
            case "scan" -> {
                try (ResultScanner rows = table.getScanner(new Scan())) {
                    rows.forEach(row -> answer.append(show(row, words)).append('\n'));
                }
            }
            // dump TABLE answers with the commands that make the table again.
            case "dump" -> {
                byte[] descriptor = TableDescriptorBuilder.toByteArray(table.getDescriptor());
                answer.append("load " + words[1] + " " + Bytes.toHex(descriptor) + "\n");
                try (ResultScanner rows = table.getScanner(new Scan().readAllVersions())) {
                    rows.forEach(row -> row.listCells().forEach(cell -> answer.append(dump(words[1], cell))));
                }
            }
            case "load" -> {
                if (connection.getAdmin().tableExists(table.getName())) {
                    connection.getAdmin().disableTable(table.getName());
                    connection.getAdmin().deleteTable(table.getName());
                }
                connection.getAdmin().createTable(TableDescriptorBuilder.parseFrom(Bytes.fromHex(words[2])));
            }
            case "cell" -> {
                byte[][] parts = Stream.of(words[3].split(":", 4)).map(Bytes::fromHex).toArray(byte[][]::new);
                table.put(new Put(parts[0]).addColumn(parts[1], parts[2], Long.parseLong(words[2]), parts[3]));
            }
            default -> throw new IllegalArgumentException(words[0]);
        }
    }

    private static String dump(String table, Cell cell) {
        Stream<byte[]> parts = Stream.of(CellUtil.cloneRow(cell), CellUtil.cloneFamily(cell),
                CellUtil.cloneQualifier(cell), CellUtil.cloneValue(cell));
        String hex = String.join(":", parts.map(Bytes::toHex).toList());
        return "cell " + table + " " + cell.getTimestamp() + " " + hex + "\n";
    }

    private static String show(Result row, String[] words) {
        List<String> parts = new ArrayList<>(List.of(Bytes.toStringBinary(row.getRow())));
        for (int at = 2; at < words.length; at++) {
            String[] column = words[at].split(":");
            byte[] cell = row.getValue(Bytes.toBytes(column[0]), Bytes.toBytes(column[1]));
            parts.add(cell == null || cell.length == 0 ? "" : decode(column[2], cell).toString());
        }
        return String.join("|", parts);
    }

    private static byte[] encode(String type, String value) {
        return switch (type) {
            case "long" -> Bytes.toBytes(Long.parseLong(value));
            case "int" -> Bytes.toBytes(Integer.parseInt(value));
            case "short" -> Bytes.toBytes(Short.parseShort(value));
            case "double" -> Bytes.toBytes(Double.parseDouble(value));
            case "float" -> Bytes.toBytes(Float.parseFloat(value));
            case "boolean" -> Bytes.toBytes(Boolean.parseBoolean(value));
            case "bytes" -> Bytes.toBytesBinary(value);
            default -> Bytes.toBytes(value);
        };
    }

    private static Object decode(String type, byte[] cell) {
        return switch (type) {
            case "long" -> Bytes.toLong(cell, 0, cell.length);
            case "int" -> Bytes.toInt(cell, 0, cell.length);
            case "short" -> Bytes.toShort(cell, 0, cell.length);
            case "double" -> Bytes.toDouble(cell);
            case "float" -> Bytes.toFloat(cell);
            case "boolean" -> Bytes.toBoolean(cell);
            case "bytes" -> Bytes.toStringBinary(cell);
            default -> Bytes.toString(cell);
        };
    }
}
