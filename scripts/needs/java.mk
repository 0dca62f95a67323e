# The library that runs jars, the jar of the Java tests, Storm's published examples, and the linter of their Java.
JAVA_TESTS := target/tools/java-tests
FLUX := target/tools/flux/flux-core-2.8.3.jar
CHECKSTYLE = java -classpath 'target/tools/checkstyle/*' com.puppycrawl.tools.checkstyle.Main

.PHONY: java java-tests lint-java
all-needs: java-tests target/tools/storm-examples/complete $(FLUX)
lint-all: lint-java

java: target/java/gale.jar
java-tests: $(JAVA_TESTS)/tests.jar

target/java/gale.jar: $(shell find java -type f) scripts/java-runtime.sh
	$(call provide,{ command -v mvn && command -v javac; },maven default-jdk-headless)
	scripts/java-runtime.sh $(@D)

$(JAVA_TESTS)/tests.jar: $(wildcard tests/java/*.java) target/java/gale.jar
	rm -rf $(@D)
	javac -proc:none -nowarn -classpath 'target/java/gale.jar:target/java/*' -d $(@D)/classes $(filter %.java,$^)
	jar --create --file $@ -C $(@D)/classes .

# It has its libraries inside. Its parent's pom may not be served, which only an old plugin can do without.
$(FLUX):
	$(call provide,command -v mvn,maven)
	mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:2.8:copy \
		-Dartifact=org.apache.storm:flux-core:2.8.3 -DoutputDirectory=$(abspath $(@D))

lint-java: target/tools/checkstyle/complete
	$(CHECKSTYLE) -c bench/java/checkstyle.xml java tests/java examples/java-word-count/src
