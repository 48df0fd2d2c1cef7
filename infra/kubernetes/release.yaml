# A weekly release. It trains the week's new speakers in its own pod.
apiVersion: batch/v1
kind: CronJob
metadata: {name: voxveil-release}
spec:
  schedule: "0 2 * * 1"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 6  # enough to outlast the lock of a pod that was killed
      podFailurePolicy:
        rules:  # a refusal would only be repeated
          - {action: FailJob, onExitCodes: {operator: In, values: [3]}}
      template:
        metadata: {labels: {app: voxveil, role: release}}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
          containers:
            - name: release
              image: voxveil:0.5.0
              command:
                - voxveil
                - run
                - /recipes/from-bucket.yaml
                - --key=/run/secrets/key
                - --dask-address=tcp://dask-scheduler:8786
                - --workers=8
                - --log-format=json
                - --json
              envFrom: [{secretRef: {name: voxveil-store}}]
              resources: {requests: {cpu: "8", memory: 16Gi, ephemeral-storage: 20Gi}}
              volumeMounts:
                - {name: models, mountPath: /models}
                - {name: recipes, mountPath: /recipes}
                - {name: key, mountPath: /run/secrets/key, subPath: key, readOnly: true}
          volumes:
            - {name: models, persistentVolumeClaim: {claimName: voxveil-models}}
            - {name: recipes, configMap: {name: voxveil-recipes}}
            - {name: key, secret: {secretName: voxveil-key, defaultMode: 0440}}
