# docs/deploy.md says how to make the image and the secrets that these need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gale

images:
  - name: gale
    # Your registry's name for the image that deploy/docker/Dockerfile builds.
    newName: registry.invalid/gale
    newTag: 0.1.0

resources: [etcd.yaml, nimbus.yaml, supervisor.yaml, ui.yaml, drpc.yaml]

configMapGenerator:
  - name: gale-settings
    files: [storm.yaml]
    # With a hash in its name, each change would restart every worker.
    options: {disableNameSuffixHash: true}

patches:
  - path: common/pod.yaml
    target: {kind: StatefulSet|Deployment}
  - path: common/daemon.yaml
    target: {kind: StatefulSet|Deployment, name: nimbus|supervisor|ui|drpc}
