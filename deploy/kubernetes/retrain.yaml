apiVersion: batch/v1
kind: CronJob
metadata:
  name: dateline-retrain
spec:
  schedule: 0 3 * * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 14400
      template:
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
          containers:
            - name: retrain
              image: dateline
              # Exit code 3, "published but not promoted", is no failure.
              args: [sh, -c, "offline retrain || [ $? -eq 3 ]"]
              envFrom:
                - configMapRef: {name: dateline}
                - secretRef: {name: dateline, optional: true}
              resources:
                requests: {cpu: 2, memory: 4Gi}
                limits: {memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: shared, mountPath: /shared}
          volumes:
            - name: shared
              persistentVolumeClaim: {claimName: dateline-shared}
