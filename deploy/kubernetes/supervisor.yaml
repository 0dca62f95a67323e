apiVersion: apps/v1
kind: StatefulSet
metadata: {name: supervisor}
spec:
  replicas: 3
  serviceName: supervisor
  podManagementPolicy: Parallel
  # Lets the workers of one pod settle elsewhere before an update stops the next.
  minReadySeconds: 15
  selector: {matchLabels: {app: supervisor}}
  template:
    metadata: {labels: {app: supervisor}}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: supervisor}}
      containers:
        - name: main
          args:
            - gale-keep-supervisor
            - -c
            - storm.local.hostname=$(POD).supervisor
            - -c
            - supervisor.cpu.capacity=$(CORES)00
            - -c
            - supervisor.memory.capacity.mb=$(MEMORY_MB)
          # The supervisor offers its workers what the pod has, and not what the node has.
          env:
            - name: CORES
              valueFrom: {resourceFieldRef: {resource: requests.cpu}}
            - name: MEMORY_MB
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          readinessProbe:
            exec: {command: [gale, health, supervisor]}
            timeoutSeconds: 10
          livenessProbe:
            exec: {command: [gale, health, supervisor, --live]}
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
metadata: {name: supervisor}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: supervisor}
  ports:
    - {name: grpc, port: 6628}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: supervisor}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: supervisor}}
