//go:build tools

package tools

// These keep in go.mod the libraries of the deployers and the policy engines.
import (
	_ "github.com/fluxcd/helm-controller/api/v2"
	_ "github.com/fluxcd/kustomize-controller/api/v1"
	_ "github.com/fluxcd/pkg/chartutil"
	_ "github.com/fluxcd/pkg/kustomize"
	_ "github.com/fluxcd/source-controller/api/v1"
	_ "github.com/kyverno/kyverno/pkg/cel/compiler"
	_ "github.com/kyverno/kyverno/pkg/cel/policies/mpol/autogen"
	_ "github.com/kyverno/kyverno/pkg/cel/policies/vpol/autogen"
	_ "github.com/kyverno/kyverno/pkg/engine/mutate/patch"
	_ "github.com/kyverno/kyverno/pkg/engine/validate"
	_ "github.com/open-policy-agent/frameworks/constraint/pkg/client"
	_ "github.com/open-policy-agent/frameworks/constraint/pkg/client/drivers/rego"
	_ "github.com/open-policy-agent/gatekeeper/v3/pkg/expansion"
	_ "github.com/open-policy-agent/gatekeeper/v3/pkg/mutation"
	_ "github.com/open-policy-agent/gatekeeper/v3/pkg/mutation/mutators"
	_ "github.com/open-policy-agent/gatekeeper/v3/pkg/target"
	_ "helm.sh/helm/v4/pkg/action"
	_ "helm.sh/helm/v4/pkg/registry"
)
