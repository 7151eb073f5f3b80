# A night's changes are few, so one pod with the local engine updates the output that the cluster made.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: darlib-nightly
  namespace: darlib
spec:
  schedule: "30 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 72000
      template:
        spec:
          serviceAccountName: darlib
          restartPolicy: Never
          containers:
            - name: tag
              image: example.com/darlib:0.2.0
              args:
                - dar
                - tag
                - s3://my-bucket/dumps/forum-latest
                - --forum=forum
                - --out=s3://my-bucket/tagged/forum
                - --config=/app/conf/cluster-tag.yaml
                - --engine=local
                - --set=workers=8 # a pod sees all of its node's cores, whatever its limit
                - --set=scratch=/scratch
              resources:
                limits: {cpu: "8", memory: 24Gi}
              volumeMounts:
                - {name: scratch, mountPath: /scratch}
          volumes:
            # It holds posts' text, and ends with the pod. docs/nightly.md says how much room a run needs.
            - {name: scratch, emptyDir: {sizeLimit: 100Gi}}
