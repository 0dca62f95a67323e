# The tests start these servers themselves. The core packages of Redis and MariaDB install no service.
.PHONY: store-servers
all-needs: store-servers target/tools/pgbouncer/.stamp

store-servers:
	$(call provide,command -v redis-check-rdb,redis-tools)
	$(call provide,(command -v mariadbd && command -v mariadb),mariadb-server-core mariadb-client-core)
	$(call provide,ls /usr/lib/postgresql/*/bin/initdb 2>/dev/null,postgresql)
	$(call provide,command -v openssl,openssl)

# The package is unpacked, since installing it would start a service.
target/tools/pgbouncer/.stamp:
	$(call provide,/sbin/ldconfig -p | grep libcares,libc-ares2)
	$(call provide,/sbin/ldconfig -p | grep libevent-2,libevent-2.1-7)
	rm -rf $(@D) && mkdir -p $(@D)
	$(as_root) apt-get update -qq
	cd $(@D) && apt-get download -qq pgbouncer && dpkg-deb --extract pgbouncer_*.deb . && rm pgbouncer_*.deb
	touch $@
