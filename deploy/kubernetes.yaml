# One Hearth server in the namespace hearth, which runs Spark's pods in the namespace spark. See docs/guides/server/deployment.md.
# Untested: an API server has accepted these objects, but no kubelet has run the pod.
apiVersion: v1
kind: Namespace
metadata:
  name: hearth
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# A driver can create pods, so in the server's namespace it could mount the state folder and read the owner's token.
apiVersion: v1
kind: Namespace
metadata:
  name: spark
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: hearth, namespace: hearth}
---
# Repeat this Role and its binding in each namespace that is to run work.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hearth, namespace: spark}
rules:
  - apiGroups: [""]
    resources: [pods, services, configmaps, persistentvolumeclaims]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [namespaces, pods/log]
    verbs: [get]
  - apiGroups: ["", rbac.authorization.k8s.io]
    resources: [serviceaccounts, roles, rolebindings]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hearth, namespace: spark}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hearth}
subjects: [{kind: ServiceAccount, name: hearth, namespace: hearth}]
---
# The pod's own cluster, as its service account. Hearth reads the token again as the kubelet renews it.
apiVersion: v1
kind: ConfigMap
metadata: {name: hearth, namespace: hearth}
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    current-context: here
    contexts: [{name: here, context: {cluster: here, user: hearth}}]
    clusters:
      - name: here
        cluster:
          server: https://kubernetes.default.svc
          certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
    users:
      - name: hearth
        user: {tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token}
---
apiVersion: v1
kind: Service
metadata: {name: hearth, namespace: hearth}
spec:
  selector: {app.kubernetes.io/name: hearth}
  ports: [{name: https, port: 7470, targetPort: api}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: hearth, namespace: hearth}
spec:
  # More need PostgreSQL and shared objects: see docs/guides/server/servers.md.
  replicas: 1
  serviceName: hearth
  selector:
    matchLabels: {app.kubernetes.io/name: hearth}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hearth}
    spec:
      serviceAccountName: hearth
      nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
      # The server drains for up to 25 seconds.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        # Otherwise each start opens the state folder's private files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: hearth
          # PLACEHOLDER: the image that you built from the Dockerfile and pushed.
          image: YOUR_HEARTH_IMAGE
          args:
            - serve
            - --listen=0.0.0.0:7470
            - --advertise=https://hearth.hearth.svc:7470
            - --kubernetes=here=/etc/hearth/kubeconfig
            - --batch-target=here/spark
            # Unless every node has loaded the archive of `hearth engines image`:
            # - --spark-image=YOUR_SPARK_IMAGE
          ports: [{name: api, containerPort: 7470}]
          # The kubelet is another host, whose plain HTTP gets 403. It does not verify the certificate.
          startupProbe:
            httpGet: &health {path: /healthz, port: api, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: *health
            timeoutSeconds: 5
          # Patient, since a restart ends the clusters and jobs that run in this pod.
          livenessProbe:
            httpGet: *health
            timeoutSeconds: 10
            failureThreshold: 12
          # Clusters other than virtual ones run in this pod, and are sized to its memory limit.
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/hearth}
            - {name: cache, mountPath: /var/cache/hearth}
            - {name: config, mountPath: /etc/hearth, readOnly: true}
      volumes:
        - name: config
          configMap: {name: hearth}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
