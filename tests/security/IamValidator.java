import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URI;
import java.net.URLDecoder;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/**
 * Checks a token as Amazon MSK does: it is a URL for kafka-cluster:Connect in our region, signed
 * with Signature Version 4, and not expired. The access key is the user, and all share one secret.
 */
public class IamValidator implements AuthenticateCallbackHandler {
  private static final String SECRET = "dummy-secret-key";
  private static final String REGION = "eu-west-1";
  private static final DateTimeFormatter TIME = DateTimeFormatter.ofPattern("uuuuMMdd'T'HHmmssX");

  record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
      implements OAuthBearerToken {}

  @Override
  public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
    for (Callback callback : callbacks) {
      if (!(callback instanceof OAuthBearerValidatorCallback asked)) {
        throw new UnsupportedCallbackException(callback);
      }
      try {
        asked.token(verified(asked.tokenValue()));
      } catch (GeneralSecurityException | RuntimeException refusal) {
        asked.error("invalid_token", null, null);
      }
    }
  }

  private static Token verified(String value) throws GeneralSecurityException {
    URI url = URI.create(new String(Base64.getUrlDecoder().decode(value), UTF_8));
    Map<String, String> query = new TreeMap<>();
    for (String pair : url.getRawQuery().split("&")) {
      query.put(pair.split("=", 2)[0], pair.split("=", 2)[1]);
    }
    query.remove("User-Agent");
    String signature = query.remove("X-Amz-Signature");
    String time = query.get("X-Amz-Date");
    long start = Instant.from(TIME.parse(time)).toEpochMilli();
    long end = start + 1000 * Long.parseLong(query.get("X-Amz-Expires"));
    if (!signature.equals(signatureOf(query, time))
        || !query.get("Action").equals("kafka-cluster%3AConnect")
        || end < System.currentTimeMillis()) {
      throw new GeneralSecurityException();
    }
    String user = URLDecoder.decode(query.get("X-Amz-Credential"), UTF_8).split("/")[0];
    return new Token(value, Set.of(), end, user, start);
  }

  private static String signatureOf(Map<String, String> query, String time)
      throws GeneralSecurityException {
    String sorted = query.entrySet().stream().map(Object::toString).collect(Collectors.joining("&"));
    String host = "host:kafka." + REGION + ".amazonaws.com\n";
    String request = String.join("\n", "GET", "/", sorted, host, "host", sha256(""));
    List<String> scope = List.of(time.substring(0, 8), REGION, "kafka-cluster", "aws4_request");
    byte[] key = ("AWS4" + SECRET).getBytes(UTF_8);
    for (String part : scope) {
      key = hmac(key, part);
    }
    String text = String.join("\n", "AWS4-HMAC-SHA256", time, String.join("/", scope), sha256(request));
    return HexFormat.of().formatHex(hmac(key, text));
  }

  private static String sha256(String text) throws GeneralSecurityException {
    return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)));
  }

  private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
    Mac mac = Mac.getInstance("HmacSHA256");
    mac.init(new SecretKeySpec(key, "HmacSHA256"));
    return mac.doFinal(text.getBytes(UTF_8));
  }

  @Override
  public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> jaas) {}

  @Override
  public void close() {}
}
