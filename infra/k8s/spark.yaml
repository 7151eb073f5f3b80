# One Spark job alone, for a Ray cluster that is elsewhere. The third job is the same with spark_history.py.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: darlib-ingest-
  namespace: darlib
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 86400
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      serviceAccountName: darlib
      restartPolicy: Never
      containers:
        - name: driver
          image: example.com/darlib:0.2.0
          args:
            - spark-submit
            - /app/jobs/spark_ingest.py
            - s3://my-bucket/dumps/forum
            - --forum=forum
            - --out=s3://my-bucket/tagged/forum
            - --config=/app/conf/cluster-tag.yaml
          env:
            - {name: SPARK_CONF_DIR, value: /etc/spark}
            - {name: SPARK_LOCAL_HOSTNAME, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          resources:
            limits: {cpu: "2", memory: 8Gi}
          volumeMounts:
            - {name: spark, mountPath: /etc/spark}
      volumes:
        - {name: spark, configMap: {name: spark}}
