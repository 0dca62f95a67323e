<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the libraries that gale.jar runs beside. scripts/java-runtime.sh builds it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>gale</groupId>
  <artifactId>java-runtime</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.apache.storm</groupId>
      <artifactId>storm-client</artifactId>
      <version>2.8.3</version>
    </dependency>
  </dependencies>
</project>
