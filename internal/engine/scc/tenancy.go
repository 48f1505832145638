package scc

import (
	"cmp"
	"slices"

	authorizationv1 "github.com/openshift/api/authorization/v1"
	quotav1 "github.com/openshift/api/quota/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"

	"github.com/kubeverdict/kubeverdict/internal/engine/review"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
)

// This file holds what limits a tenant beside SCCs. Both need more of the cluster than a repository shows, so they refuse only what is certain.

var (
	quotaKind       = schema.GroupKind{Group: quotav1.GroupName, Kind: "ClusterResourceQuota"}
	restrictionKind = schema.GroupKind{Group: authorizationv1.GroupName, Kind: "RoleBindingRestriction"}
)

// validateQuotas refuses what a ClusterResourceQuota would even if nothing else used it.
func (p *plugin) validateQuotas(t *trace.Trace, a admission.Attributes) error {
	for _, object := range p.cluster.Objects(quotaKind, "") {
		quota, err := review.Decode[quotav1.ClusterResourceQuota](object)
		if err != nil || !selects(quota.Spec.Selector, p.cluster.Namespace(a.GetNamespace())) {
			continue
		}
		counts, err := p.cluster.Quotas().Try(a, quota.Name, quota.Spec.Quota, nil)
		if err != nil {
			t.PolicyDenials = append(t.PolicyDenials, trace.PolicyDenial{
				Engine: PluginName, Policy: quota.Name, Message: err.Error(), Basis: trace.Basis{Namespace: true, Fields: []objpath.Path{nil}},
			})
			return err
		}
		if _, err := p.cluster.Quotas().Try(a, quota.Name, quota.Spec.Quota, quota.Status.Total.Used); err != nil {
			t.Unknown = "ClusterResourceQuota " + quota.Name + " has no room for it, unless its recorded usage counts it already"
		} else if counts {
			t.Assume("ClusterResourceQuota " + quota.Name + " has room for all that its Namespaces hold")
		}
	}
	return nil
}

func selects(selector quotav1.ClusterResourceQuotaSelector, namespace *corev1.Namespace) bool {
	byLabel, err := metav1.LabelSelectorAsSelector(cmp.Or(selector.LabelSelector, &metav1.LabelSelector{}))
	return err == nil && namespace != nil && byLabel.Matches(labels.Set(namespace.Labels)) &&
		labels.SelectorFromValidatedSet(selector.AnnotationSelector).Matches(labels.Set(namespace.Annotations))
}

// doubtSubjects makes a RoleBinding unknown if its namespace has restrictions, and none names one of its new subjects.
// They may also allow a user by its groups or its labels, which only OpenShift's own API knows.
func (p *plugin) doubtSubjects(t *trace.Trace, a admission.Attributes, o admission.ObjectInterfaces) {
	if a.GetResource().GroupResource() != rbacv1.Resource("rolebindings") {
		return
	}
	restrictions := p.cluster.Objects(restrictionKind, a.GetNamespace())
	var binding, old rbacv1.RoleBinding
	if len(restrictions) == 0 || o.GetObjectConvertor().Convert(a.GetObject(), &binding, nil) != nil {
		return
	}
	if a.GetOldObject() != nil {
		_ = o.GetObjectConvertor().Convert(a.GetOldObject(), &old, nil) // If it fails, every subject counts as new.
	}
	for _, subject := range binding.Subjects {
		if !slices.Contains(old.Subjects, subject) && !slices.ContainsFunc(restrictions, func(restriction server.Object) bool { return names(restriction, subject) }) {
			t.Unknown = "no RoleBindingRestriction of its namespace names " + subject.Kind + " " + subject.Name + ", so OpenShift may refuse to bind it"
		}
	}
}

func names(object server.Object, subject rbacv1.Subject) bool {
	restriction, _ := review.Decode[authorizationv1.RoleBindingRestriction](object) // One that does not fit names nobody.
	switch spec := restriction.Spec; {
	case subject.Kind == rbacv1.UserKind && spec.UserRestriction != nil:
		return slices.Contains(spec.UserRestriction.Users, subject.Name)
	case subject.Kind == rbacv1.GroupKind && spec.GroupRestriction != nil:
		return slices.Contains(spec.GroupRestriction.Groups, subject.Name)
	case subject.Kind == rbacv1.ServiceAccountKind && spec.ServiceAccountRestriction != nil:
		namespace := cmp.Or(subject.Namespace, restriction.Namespace)
		return slices.Contains(spec.ServiceAccountRestriction.Namespaces, namespace) ||
			slices.ContainsFunc(spec.ServiceAccountRestriction.ServiceAccounts, func(account authorizationv1.ServiceAccountReference) bool {
				return account.Name == subject.Name && cmp.Or(account.Namespace, restriction.Namespace) == namespace
			})
	}
	return false
}
