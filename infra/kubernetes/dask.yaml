apiVersion: v1
kind: Service
metadata: {name: dask-scheduler}
spec:
  selector: {app: voxveil, role: dask-scheduler}
  ports: [{port: 8786}]
---
# Dask runs any code that reaches it, so only voxveil's own pods may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: voxveil}
spec:
  podSelector: {matchLabels: {app: voxveil}}
  policyTypes: [Ingress]
  ingress: [{from: [{podSelector: {matchLabels: {app: voxveil}}}]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dask-scheduler}
spec:
  selector: {matchLabels: {app: voxveil, role: dask-scheduler}}
  template:
    metadata: {labels: {app: voxveil, role: dask-scheduler}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # Dask would read DASK_SCHEDULER_PORT as its own setting
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: scheduler
          image: voxveil:0.5.0
          command: [dask, scheduler, --host=0.0.0.0, --port=8786, "--dashboard-address=127.0.0.1:8787", --no-dashboard]
          resources: {requests: {cpu: "1", memory: 2Gi}}
---
# For GPUs, copy this: add nvidia.com/gpu to the limits, and --resources=GPU=1 to the command.
apiVersion: apps/v1
kind: Deployment
metadata: {name: dask-worker}
spec:
  replicas: 8
  selector: {matchLabels: {app: voxveil, role: dask-worker}}
  template:
    metadata: {labels: {app: voxveil, role: dask-worker}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: worker
          image: voxveil:0.5.0
          command: [dask, worker, "tcp://dask-scheduler:8786", --nthreads=1, --memory-limit=0, --no-dashboard]
          envFrom: [{secretRef: {name: voxveil-store}}]
          resources: {requests: {cpu: "1", memory: 6Gi}, limits: {memory: 16Gi}}
          volumeMounts: [{name: models, mountPath: /models}]
      volumes: [{name: models, persistentVolumeClaim: {claimName: voxveil-models}}]
