# Training on 8 GPUs in 2 nodes. Spark prepares the posts and selects history on the head's own cores.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: darlib-train-
  namespace: darlib
spec:
  entrypoint: >-
    python /app/jobs/train.py --data s3://my-bucket/data/labelled --out s3://my-bucket/models/forum
    --config /app/conf/cluster-train.yaml
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  activeDeadlineSeconds: 86400
  backoffLimit: 2 # a new cluster goes on from what is on S3
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # the head holds the drivers and does no task
      template:
        spec:
          serviceAccountName: darlib
          containers:
            - name: ray-head
              image: example.com/darlib:0.2.0
              resources:
                limits: {cpu: "8", memory: 32Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: darlib
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: example.com/darlib:0.2.0
                resources:
                  limits: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "4"}
