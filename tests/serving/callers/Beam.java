import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;

/** Prints the gNB's reply for a file of pilots. By default HttpClient offers an upgrade to HTTP/2. */
public class Beam {
    public static void main(String[] arguments) throws Exception {
        HttpClient client = HttpClient.newHttpClient();
        HttpRequest encode = HttpRequest.newBuilder(URI.create(arguments[0] + "/v1/encode?shape=64,43"))
            .header("Content-Type", "application/octet-stream")
            .POST(HttpRequest.BodyPublishers.ofFile(Path.of(arguments[2])))
            .build();
        for (int call = 0; call < 2; call++) {
            String feedback = client.send(encode, HttpResponse.BodyHandlers.ofString()).body();
            HttpRequest beam = HttpRequest.newBuilder(URI.create(arguments[1] + "/v1/beam"))
                .POST(HttpRequest.BodyPublishers.ofString(feedback))
                .build();
            System.out.println(client.send(beam, HttpResponse.BodyHandlers.ofString()).body());
        }
    }
}
