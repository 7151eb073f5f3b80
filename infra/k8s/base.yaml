# What the jobs share. Apply it first.
apiVersion: v1
kind: Namespace
metadata:
  name: darlib
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: darlib
  namespace: darlib
  annotations:
    # On EKS this gives every pod its S3 credentials. The role is the one in bucket-policy.json.
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/darlib
---
# A Spark driver makes and removes its executors.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spark-driver
  namespace: darlib
rules:
  - apiGroups: [""]
    resources: [pods, configmaps, services, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spark-driver
  namespace: darlib
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spark-driver}
subjects:
  - {kind: ServiceAccount, name: darlib, namespace: darlib}
---
# The driver runs in client mode, in a Job's pod or on the Ray head. Its pod owns the executors, which end with it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: spark
  namespace: darlib
data:
  spark-defaults.conf: |
    spark.master                                               k8s://https://kubernetes.default.svc:443
    spark.kubernetes.namespace                                 darlib
    spark.kubernetes.container.image                           example.com/darlib:0.2.0
    spark.kubernetes.driver.pod.name                           ${env:POD_NAME}
    spark.kubernetes.authenticate.executor.serviceAccountName  darlib
    spark.authenticate                                         true
    spark.driver.memory                                        4g
    spark.executor.instances                                   8
    spark.executor.cores                                       4
    spark.executor.memory                                      2g
    # The rows are in Python, outside the JVM's heap.
    spark.executor.memoryOverhead                              6g
