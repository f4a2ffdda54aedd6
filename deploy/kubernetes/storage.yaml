# The archive and the models. Its storage class must support file locks and atomic renames.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dateline-shared
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 50Gi}
