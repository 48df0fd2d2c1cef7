# The models, fetched once into a volume that every pod mounts.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: voxveil-models}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 40Gi}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: voxveil-models}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: download
          image: voxveil:0.5.0
          command: [voxveil, models, download]
          volumeMounts: [{name: models, mountPath: /models}]
      volumes: [{name: models, persistentVolumeClaim: {claimName: voxveil-models}}]
