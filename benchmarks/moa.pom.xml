<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- MOA's learners, without its plotting and deep-learning libraries. Nothing is built. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>levbag</groupId>
  <artifactId>moa</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>nz.ac.waikato.cms.moa</groupId>
      <artifactId>moa</artifactId>
      <version>2024.07.0</version>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>com.github.fracpete</groupId>
      <artifactId>sizeofag</artifactId>
      <version>1.1.0</version>
    </dependency>
  </dependencies>
</project>
