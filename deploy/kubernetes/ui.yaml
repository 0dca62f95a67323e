apiVersion: apps/v1
kind: Deployment
metadata: {name: ui}
spec:
  selector: {matchLabels: {app: ui}}
  template:
    metadata: {labels: {app: ui}}
    spec:
      containers:
        - name: main
          args: [gale, ui]
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 8080, path: /}
          livenessProbe:
            httpGet: {scheme: HTTPS, port: 8080, path: /}
            timeoutSeconds: 10
      volumes:
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: ui}
spec:
  selector: {app: ui}
  ports:
    - {name: https, port: 8080}
