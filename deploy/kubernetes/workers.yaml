apiVersion: v1
kind: Service
metadata:
  name: dateline-worker
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # So that Prometheus also finds a worker that is in trouble.
  selector: {app: dateline-worker}
  ports:
    - {name: http, port: 8066}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: dateline-worker
spec:
  serviceName: dateline-worker
  replicas: 2  # At most one for each partition of the clicks topic.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: dateline-worker}
  template:
    metadata:
      labels: {app: dateline-worker}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext: {runAsNonRoot: true, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: worker
          image: dateline
          args: [streams, worker]
          envFrom:
            - configMapRef: {name: dateline}
            - secretRef: {name: dateline, optional: true}  # DATELINE_SASL_PASSWORD and the like
          ports:
            - {name: http, containerPort: 8066}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 1, memory: 3Gi}
            limits: {memory: 5Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: shared, mountPath: /shared}
            - {name: state, mountPath: /state}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: dateline-shared}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
