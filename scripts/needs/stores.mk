# The tests start these servers themselves. The core packages of Redis and MariaDB install no service.
.PHONY: store-servers
all-needs: store-servers

store-servers:
	$(call provide,command -v redis-check-rdb,redis-tools)
	$(call provide,(command -v mariadbd && command -v mariadb),mariadb-server-core mariadb-client-core)
	$(call provide,ls /usr/lib/postgresql/*/bin/initdb 2>/dev/null,postgresql)
	$(call provide,command -v openssl,openssl)
