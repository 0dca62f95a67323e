# What each of Gale's daemons has. A renewed secret reaches running pods, which need no restart for it.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: any}
spec:
  template:
    spec:
      containers:
        - name: main
          image: gale
          volumeMounts:
            - {name: settings, mountPath: /etc/gale/storm.yaml, subPath: storm.yaml}
            - {name: credentials, mountPath: /etc/gale/credentials}
            - {name: data, mountPath: /var/lib/gale}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: gale-settings}
        - name: credentials
          secret: {secretName: gale-daemon, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
