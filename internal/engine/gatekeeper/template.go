package gatekeeper

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	templatesv1beta1 "github.com/open-policy-agent/frameworks/constraint/pkg/apis/templates/v1beta1"
	"github.com/open-policy-agent/frameworks/constraint/pkg/client/crds"
	regoschema "github.com/open-policy-agent/frameworks/constraint/pkg/client/drivers/rego/schema"
	clienterrors "github.com/open-policy-agent/frameworks/constraint/pkg/client/errors"
	"github.com/open-policy-agent/frameworks/constraint/pkg/core/templates"
	celschema "github.com/open-policy-agent/gatekeeper/v3/pkg/drivers/k8scel/schema"
	"github.com/open-policy-agent/gatekeeper/v3/pkg/target"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// template is a ConstraintTemplate. Each of its functions does its work once, and is safe for concurrent use.
type template struct {
	// kind is that of its constraints.
	kind string
	// operations holds those that it is for; none means all.
	operations []admissionregistrationv1.OperationType
	// generatesPolicy is set if Gatekeeper makes a ValidatingAdmissionPolicy of it.
	generatesPolicy bool
	// schema returns the CRD that Gatekeeper makes of it, or why the webhook refuses the template.
	schema func() (*apiextensions.CustomResourceDefinition, error)
	// served returns the CRD for the server, which takes anything if the template gives none.
	served func() *definition
	// program returns its code, or an Unavailable.
	program func() (program, error)
	limiter review.Limiter
}

// program is a template's code, in either language.
type program interface {
	// evaluate returns an Unavailable if it cannot tell.
	evaluate(ctx context.Context, s *subject, constraint server.Object) (review.Verdict, error)
}

// templateSet is the stored templates at one time.
type templateSet struct {
	// byKind holds them by the kind of their constraints.
	byKind map[string]*template
	// constraints is kept with the set, since stamps can be compared only for the same kinds.
	constraints review.Latest[[]*constraint]
}

func (p *plugin) templates() *templateSet {
	return p.latestTemplates.Get(p.cluster.Stamp(templateKind), func() *templateSet {
		byKind := map[string]*template{}
		for _, object := range p.cluster.Objects(templateKind, "") {
			t := p.templateOf.Get(object, p.newTemplate)
			byKind[t.kind] = t
		}
		return &templateSet{byKind: byKind}
	})
}

func (p *plugin) newTemplate(object server.Object) *template {
	t := &template{}
	t.kind, _, _ = unstructured.NestedString(object.Object, "spec", "crd", "spec", "names", "kind")
	decoded, decodeErr := decodeTemplate(object)
	if decodeErr == nil && len(decoded.Spec.Targets) == 1 {
		t.operations = decoded.Spec.Targets[0].Operations
		source, err := celSource(decoded)
		t.generatesPolicy = err == nil && (source.GenerateVAP == nil || *source.GenerateVAP)
	}
	t.schema = sync.OnceValues(func() (*apiextensions.CustomResourceDefinition, error) {
		if decodeErr != nil {
			return nil, decodeErr
		}
		return constraintSchema(decoded)
	})
	t.served = sync.OnceValue(func() *definition {
		served := &definition{}
		internal, err := t.schema()
		if err != nil || apiextensionsv1.Convert_apiextensions_CustomResourceDefinition_To_v1_CustomResourceDefinition(internal, served, nil) != nil {
			return looseDefinition(t.kind)
		}
		return served
	})
	t.program = sync.OnceValues(func() (program, error) {
		if _, err := t.schema(); err != nil {
			return nil, review.Unavailable(fmt.Sprintf("Gatekeeper refuses its ConstraintTemplate %s: %v", object.GetName(), err))
		}
		compiled, err := p.compile(decoded)
		if err != nil {
			return nil, review.Unavailable(fmt.Sprintf("its ConstraintTemplate %s does not compile: %v", object.GetName(), err))
		}
		return compiled, nil
	})
	return t
}

// missingTemplate stands for one that the cluster may have, and the state does not.
func missingTemplate(kind string) *template {
	missing := review.Unavailable("its ConstraintTemplate " + strings.ToLower(kind) + " is not in the input")
	return &template{
		kind:    kind,
		schema:  func() (*apiextensions.CustomResourceDefinition, error) { return nil, missing },
		served:  sync.OnceValue(func() *definition { return looseDefinition(kind) }),
		program: func() (program, error) { return nil, missing },
	}
}

// decodeTemplate reads every version as v1beta1, from which v1 differs only in the default of legacySchema.
func decodeTemplate(object server.Object) (*templates.ConstraintTemplate, error) {
	versioned, err := review.Decode[templatesv1beta1.ConstraintTemplate](object)
	if err != nil {
		return nil, err
	}
	if spec := &versioned.Spec.CRD.Spec; object.GroupVersionKind().Version == "v1" {
		spec.Validation = cmp.Or(spec.Validation, &templatesv1beta1.Validation{})
		spec.Validation.LegacySchema = cmp.Or(spec.Validation.LegacySchema, new(false))
	}
	return versioned.ToVersionless()
}

// constraintSchema makes the checks that Gatekeeper's webhook makes of a template, and then its CRD.
func constraintSchema(t *templates.ConstraintTemplate) (*apiextensions.CustomResourceDefinition, error) {
	invalid, kind := clienterrors.ErrInvalidConstraintTemplate, t.Spec.CRD.Spec.Names.Kind
	switch {
	case kind == "":
		return nil, fmt.Errorf("%w: ConstraintTemplate %q does not specify CRD Kind", invalid, t.Name)
	case !strings.EqualFold(t.Name, kind):
		return nil, fmt.Errorf("%w: the ConstraintTemplate's name %q is not equal to the lowercase of CRD's Kind: %q", invalid, t.Name, strings.ToLower(kind))
	case len(t.Spec.Targets) != 1:
		return nil, fmt.Errorf("%w: must declare exactly one target", invalid)
	case t.Spec.Targets[0].Target != target.Name:
		return nil, fmt.Errorf("%w: target %q not recognized, known targets [%s]", invalid, t.Spec.Targets[0].Target, target.Name)
	}
	made, err := crds.CreateCRD(t.DeepCopy(), crds.CreateSchema(t, &target.K8sValidationTarget{}))
	if err != nil {
		return nil, err
	}
	if err := crds.ValidateCRD(context.Background(), made); err != nil {
		return nil, fmt.Errorf("%w: %w", invalid, err)
	}
	return made, nil
}

// compile prefers CEL to Rego where a template has both, as Gatekeeper does.
func (p *plugin) compile(t *templates.ConstraintTemplate) (program, error) {
	if celschema.HasCELEngine(t) {
		return compileCEL(t)
	}
	for _, code := range t.Spec.Targets[0].Code {
		if code.Engine == regoschema.Name && code.Source != nil {
			source, err := regoschema.GetSource(code)
			if err != nil {
				return nil, err
			}
			return compileRego(source, p)
		}
	}
	return nil, clienterrors.ErrNoDriver
}

func (t *template) isFor(operation admission.Operation) bool {
	return len(t.operations) == 0 || slices.Contains(t.operations, admissionregistrationv1.OperationAll) ||
		slices.Contains(t.operations, admissionregistrationv1.OperationType(operation))
}
