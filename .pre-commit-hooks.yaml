- id: kubeverdict
  name: kubeverdict
  description: Check Kubernetes manifests, kustomizations and Helm charts as the API server would.
  language: golang
  entry: kubeverdict check
  # The whole repository, because a change to one file can break another.
  args: [.]
  pass_filenames: false
  files: \.(ya?ml|json|tpl)$
