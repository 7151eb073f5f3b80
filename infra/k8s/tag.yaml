# Tagging: the passes on 32 CPUs of Ray, and the other stages on Spark executors that the head asks Kubernetes for.
# Add nvidia.com/gpu to the workers' limits to tag on GPUs.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: darlib-tag-
  namespace: darlib
spec:
  entrypoint: >-
    python /app/jobs/tag.py s3://my-bucket/dumps/forum --forum forum --out s3://my-bucket/tagged/forum
    --config /app/conf/cluster-tag.yaml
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
              env:
                - {name: DAR_SPARK_MASTER, value: "k8s://https://kubernetes.default.svc:443"}
                - {name: SPARK_CONF_DIR, value: /etc/spark}
                - {name: SPARK_LOCAL_HOSTNAME, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
              resources:
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts:
                - {name: spark, mountPath: /etc/spark}
          volumes:
            - {name: spark, configMap: {name: spark}}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: darlib
            containers:
              - name: ray-worker
                image: example.com/darlib:0.2.0
                resources:
                  limits: {cpu: "16", memory: 48Gi}
