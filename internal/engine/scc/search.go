package scc

import (
	"context"
	"fmt"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/user"
)

// leeway is what an SCC may change in a Pod.
type leeway int

const (
	changeNothing leeway = iota
	changeEphemeralContainers
	changeAnything
)

func (l leeway) permits(pod, filled *corev1.Pod) bool {
	if l == changeEphemeralContainers {
		rest := *filled
		rest.Spec.EphemeralContainers = pod.Spec.EphemeralContainers
		filled = &rest
	}
	return l == changeAnything || equality.Semantic.DeepEqual(pod, filled)
}

// query asks for an SCC that admits a Pod.
type query struct {
	namespace *corev1.Namespace
	pod       *corev1.Pod
	requester user.Info
	leeway    leeway
	// preferred names the SCC to try first.
	preferred string
}

func (q query) required() string {
	return q.pod.Annotations[securityv1.RequiredSCCAnnotation]
}

// trial is how one SCC fared.
type trial struct {
	*rules
	// usableBy is empty if nobody may use the SCC, which is then not applied.
	usableBy subjectType
	faults   []fault
}

// outcome is the answer to a query.
type outcome struct {
	// trials ends with the SCC that admitted the Pod, if one did.
	trials []trial
	// admitted is the Pod with that SCC's defaults, or nil.
	admitted  *corev1.Pod
	allocated allocation
	// restsOnAllocation is set if an assumed allocation admits the Pod, and another would not.
	restsOnAllocation bool
}

func (o *outcome) chosen() trial {
	return o.trials[len(o.trials)-1]
}

// search fails if it cannot even try the SCCs. With an assumed allocation, it admits the Pod if any allocation would.
func (p *plugin) search(ctx context.Context, q query) (*outcome, error) {
	candidates, err := p.catalog().candidates(q.required(), q.preferred)
	if err != nil {
		return nil, err
	}
	// The Namespaces that a cluster starts with have not been through Allocate.
	allocated := allocation(labels.Merge(q.namespace.Annotations, p.Allocate(q.namespace)))
	found, err := p.tryEach(ctx, q, candidates, allocated)
	if err != nil || !allocated.isAssumed() {
		return found, err
	}
	for _, alternative := range allocated.alternatives(q.pod) {
		other, err := p.tryEach(ctx, q, candidates, alternative)
		if err != nil || (other.admitted == nil) == (found.admitted == nil) {
			continue
		}
		if found.admitted == nil {
			found = other
		}
		found.restsOnAllocation = true
		break
	}
	return found, nil
}

func (p *plugin) tryEach(ctx context.Context, q query, candidates []*constraint, allocated allocation) (*outcome, error) {
	all, err := rulesWithin(q.namespace.Name, allocated, candidates)
	if err != nil {
		return nil, err
	}
	found := &outcome{allocated: allocated}
	for _, r := range all {
		tried := trial{rules: r, usableBy: p.whoMayUse(ctx, r.constraint, q)}
		var filled *corev1.Pod
		if tried.usableBy != "" {
			filled, tried.faults = r.apply(q.pod)
		}
		found.trials = append(found.trials, tried)
		if filled != nil && len(tried.faults) == 0 && q.leeway.permits(q.pod, filled) {
			found.admitted = filled
			break
		}
	}
	return found, nil
}

// errors lists what stood in the way of each SCC, in OpenShift's words.
func (o *outcome) errors(pod *corev1.Pod) (errs field.ErrorList) {
	oldDefaultAdmits := false
	for _, tried := range o.trials {
		errs = append(errs, tried.errors()...)
		if tried.usableBy == "" && tried.Name == "restricted" {
			_, faults := tried.apply(pod)
			oldDefaultAdmits = len(faults) == 0
		}
	}
	if oldDefaultAdmits && slices.ContainsFunc(o.trials, func(tried trial) bool { return tried.Name == defaultName }) {
		errs = append(errs, field.Forbidden(field.NewPath("no access to scc/restricted"),
			"the pod fails to validate against the `restricted-v2` security context constraint, "+
				"but would validate successfully against the `restricted` security context constraint"))
	}
	return errs
}

func (t trial) errors() (errs field.ErrorList) {
	if t.usableBy == "" {
		return field.ErrorList{field.Forbidden(field.NewPath(fmt.Sprintf("provider %q", t.Name)), "not usable by user or serviceaccount")}
	}
	for _, fault := range t.faults {
		errs = append(errs, fault.err)
	}
	return errs
}
