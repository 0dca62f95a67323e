apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nimbus}
spec:
  replicas: 2
  serviceName: nimbus
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: nimbus}}
  template:
    metadata: {labels: {app: nimbus}}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: nimbus}}
      containers:
        - name: main
          args: [gale, nimbus, -c, storm.local.hostname=$(POD).nimbus]
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          readinessProbe:
            exec: {command: [gale, health, nimbus]}
            timeoutSeconds: 10
          livenessProbe:
            exec: {command: [gale, health, nimbus, --live]}
            timeoutSeconds: 10
            failureThreshold: 6
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: nimbus}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: nimbus}
  ports:
    - {name: grpc, port: 6627}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nimbus}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: nimbus}}
