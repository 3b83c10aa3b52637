# docs/guides/set-up.md has the steps, and creates the Secret.
apiVersion: v1
kind: ConfigMap
metadata:
  name: judgewatch
data:
  judgewatch.toml: |
    public_url = "https://judgewatch.example.org"

    [login]
    issuer = "https://id.example.org"
    client_id = "judgewatch"
    allow = ["*@example.org"]
---
apiVersion: v1
kind: Service
metadata:
  name: judgewatch
spec:
  selector:
    app.kubernetes.io/name: judgewatch
  ports:
    - {name: dashboard, port: 8501, targetPort: dashboard}
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: judgewatch
spec:
  # One process owns the store. A StatefulSet ends the old pod before it starts the new one.
  replicas: 1
  serviceName: judgewatch
  selector:
    matchLabels:
      app.kubernetes.io/name: judgewatch
  template:
    metadata:
      labels:
        app.kubernetes.io/name: judgewatch
    spec:
      automountServiceAccountToken: false
      # A Service of this name would set JUDGEWATCH_PORT and the like.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: judgewatch
          image: judgewatch:latest
          env:
            - {name: JUDGEWATCH_CONFIG, value: /etc/judgewatch/judgewatch.toml}
          envFrom:
            - secretRef: {name: judgewatch}
          ports:
            - {name: dashboard, containerPort: 8501}
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
          # An upgrade may take minutes before the ports open.
          startupProbe:
            httpGet: {path: /_stcore/health, port: dashboard}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 720
          # Not /healthz: on a full disk it fails, and pages and /metrics must stay up to say so.
          readinessProbe:
            tcpSocket: {port: otlp-http}
          livenessProbe:
            tcpSocket: {port: otlp-http}
            periodSeconds: 30
            failureThreshold: 4
          resources:
            requests: {cpu: "2", memory: 3Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: settings, mountPath: /etc/judgewatch, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: judgewatch}}
        - {name: scratch, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
