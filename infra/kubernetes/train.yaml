# Trains a whole corpus on a Ray cluster that KubeRay makes for it, and then removes.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: voxveil-train}
spec:
  entrypoint: voxveil run /recipes/train.yaml --log-format=json
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
          containers:
            - name: head
              image: voxveil:0.5.0
              envFrom: [{secretRef: {name: voxveil-store}}]
              resources: {limits: {cpu: "4", memory: 12Gi}}
              volumeMounts:
                - {name: models, mountPath: /models}
                - {name: recipes, mountPath: /recipes}
                - {name: key, mountPath: /run/secrets/key, subPath: key, readOnly: true}
          volumes:
            - {name: models, persistentVolumeClaim: {claimName: voxveil-models}}
            - {name: recipes, configMap: {name: voxveil-recipes}}
            - {name: key, secret: {secretName: voxveil-key, defaultMode: 0440}}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
            containers:
              - name: worker
                image: voxveil:0.5.0
                envFrom: [{secretRef: {name: voxveil-store}}]
                resources: {limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}}
                volumeMounts: [{name: models, mountPath: /models}]
            volumes: [{name: models, persistentVolumeClaim: {claimName: voxveil-models}}]
