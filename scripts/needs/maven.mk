# target/tools/NAME/ gets the jars that scripts/needs/NAME.pom.xml asks for.
target/tools/%/complete: scripts/needs/%.pom.xml
	$(call provide,command -v mvn,maven)
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< -DoutputDirectory=$(abspath $(@D)) \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	touch $@
