# The library that runs jars, the jar of the Java tests, Storm's published examples, and the linter of their Java.
JAVA_TESTS := target/tools/java-tests
CHECKSTYLE = java -classpath 'target/tools/checkstyle/*' com.puppycrawl.tools.checkstyle.Main

.PHONY: java java-tests lint-java
all-needs: java-tests target/tools/storm-examples/complete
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

lint-java: target/tools/checkstyle/complete
	$(CHECKSTYLE) -c bench/java/checkstyle.xml java tests/java
