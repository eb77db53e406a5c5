<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- Apicurio Registry, as one archive. Nothing is built. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>levbag</groupId>
  <artifactId>apicurio</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>io.apicurio</groupId>
      <artifactId>apicurio-registry-app</artifactId>
      <version>2.3.1.Final</version>
      <classifier>all</classifier>
      <type>tar.gz</type>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
