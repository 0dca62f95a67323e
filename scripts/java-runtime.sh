#!/bin/sh
# Puts what runs Storm's jars in a folder: gale.jar, and storm-client with its libraries.
set -eu
mkdir -p "${1:?usage: java-runtime.sh FOLDER}"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/../java"

if [ -z "$(find "$out" -name 'storm-client-*.jar' -cnewer pom.xml)" ]; then
    rm -f "$out"/*.jar
    mvn --batch-mode --quiet -DincludeScope=runtime -DoutputDirectory="$out" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
fi

classes=$(mktemp -d)
trap 'rm -rf "$classes"' EXIT
rm -f "$out/gale.jar"
# The exceptions are about Storm's own jars and interfaces.
for sources in src storm1; do
    find "$sources" -name '*.java' -exec javac --release 17 -proc:none -Werror \
        -Xlint:all,-path,-classfile,-deprecation -classpath "$classes:$out/*" -d "$classes" {} +
done
jar --create --file "$out/gale.jar" -C "$classes" . -C resources .
