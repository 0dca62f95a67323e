apiVersion: apps/v1
kind: StatefulSet
metadata: {name: drpc}
spec:
  replicas: 1
  serviceName: drpc
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: drpc}}
  template:
    metadata: {labels: {app: drpc}}
    spec:
      containers:
        - name: main
          args: [gale, drpc, -c, storm.local.hostname=$(POD).drpc]
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          readinessProbe:
            exec: {command: [gale, health, drpc]}
            timeoutSeconds: 10
          livenessProbe:
            exec: {command: [gale, health, drpc, --live]}
            timeoutSeconds: 10
            failureThreshold: 6
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: drpc}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: drpc}
  ports:
    - {name: thrift, port: 3772}
    - {name: grpc, port: 3773}
    - {name: https, port: 3774}
