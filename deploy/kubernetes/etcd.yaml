apiVersion: apps/v1
kind: StatefulSet
metadata: {name: etcd}
spec:
  replicas: 3
  serviceName: etcd
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: etcd}}
  template:
    metadata: {labels: {app: etcd}}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: etcd}}
      containers:
        - name: main
          image: gcr.io/etcd-development/etcd:v3.5.21
          command:
            - etcd
            - --name=$(POD)
            - --data-dir=/data/etcd
            - --auto-compaction-retention=1
            - --initial-cluster=etcd-0=https://etcd-0.etcd:2380,etcd-1=https://etcd-1.etcd:2380,etcd-2=https://etcd-2.etcd:2380
            - --listen-client-urls=https://0.0.0.0:2379
            - --advertise-client-urls=https://$(POD).etcd:2379
            - --client-cert-auth
            - --trusted-ca-file=/tls/$(POD)/ca.pem
            - --cert-file=/tls/$(POD)/cert.pem
            - --key-file=/tls/$(POD)/key.pem
            - --listen-peer-urls=https://0.0.0.0:2380
            - --initial-advertise-peer-urls=https://$(POD).etcd:2380
            - --peer-client-cert-auth
            - --peer-trusted-ca-file=/tls/$(POD)/ca.pem
            - --peer-cert-file=/tls/$(POD)/cert.pem
            - --peer-key-file=/tls/$(POD)/key.pem
            # Only health and metrics are served here, since a probe has no certificate.
            - --listen-metrics-urls=http://0.0.0.0:2381
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          readinessProbe:
            httpGet: {port: 2381, path: /readyz}
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {port: 2381, path: /livez}
            timeoutSeconds: 10
            initialDelaySeconds: 60
            failureThreshold: 6
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: etcd-0, mountPath: /tls/etcd-0}
            - {name: etcd-1, mountPath: /tls/etcd-1}
            - {name: etcd-2, mountPath: /tls/etcd-2}
      volumes:
        - {name: etcd-0, secret: {secretName: etcd-0, defaultMode: 0440}}
        - {name: etcd-1, secret: {secretName: etcd-1, defaultMode: 0440}}
        - {name: etcd-2, secret: {secretName: etcd-2, defaultMode: 0440}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 4Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: etcd}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: etcd}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: etcd}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: etcd}}
