// Package authz joins the authorizers of a kubeadm cluster: system:masters, Node, RBAC.
package authz

import (
	"context"
	"sync"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/authorization/union"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	certificatesinformers "k8s.io/client-go/informers/certificates/v1"
	resourceinformers "k8s.io/client-go/informers/resource/v1"
	"k8s.io/kubernetes/pkg/auth/nodeidentifier"
	"k8s.io/kubernetes/pkg/features"
	rbacvalidation "k8s.io/kubernetes/pkg/registry/rbac/validation"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/node"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"

	"github.com/kubeverdict/kubeverdict/internal/server/informer"
)

// Chain is the cluster's authorizer.
type Chain struct {
	authorizer.Authorizer
	// RuleResolver answers SelfSubjectRulesReviews.
	authorizer.RuleResolver
	// Listed, if set, returns the subjects that a platform's own objects give some access to. Only its admission
	// honours them, so they count for Explain and Holders, and not for Authorize.
	Listed func(authorizer.Attributes) []Holder

	informers *informer.Factory
	nodes     lazyNodeAuthorizer
	resolver  *rbacvalidation.DefaultRuleResolver
}

// New returns the chain, with last, if it is not nil, asked after RBAC.
func New(factory *informer.Factory, last authorizer.UnconditionalAuthorizer) (*Chain, error) {
	listers := informer.Typed(factory).Rbac().V1()
	roles, bindings := &rbac.RoleGetter{Lister: listers.Roles().Lister()}, &rbac.RoleBindingLister{Lister: listers.RoleBindings().Lister()}
	clusterRoles := &rbac.ClusterRoleGetter{Lister: listers.ClusterRoles().Lister()}
	clusterBindings := &rbac.ClusterRoleBindingLister{Lister: listers.ClusterRoleBindings().Lister()}
	byRole := rbac.New(roles, bindings, clusterRoles, clusterBindings)
	c := &Chain{
		informers: factory,
		nodes:     sync.OnceValue(func() *node.NodeAuthorizer { return newNodeAuthorizer(factory) }),
		resolver:  rbacvalidation.NewDefaultRuleResolver(roles, bindings, clusterRoles, clusterBindings),
	}
	members := []union.NamedAuthorizer{
		{AuthorizerName: "kubernetes.io/system-privileged-group", Authorizer: authorizerfactory.NewPrivilegedGroups(user.SystemPrivilegedGroup)},
		{AuthorizerName: "node", Authorizer: authorizer.AuthorizerFunc(c.nodes.Authorize)},
		{AuthorizerName: "rbac", Authorizer: byRole},
	}
	if last != nil {
		members = append(members, union.NamedAuthorizer{AuthorizerName: "grants", Authorizer: authorizer.AuthorizerFunc(last.Authorize)})
	}
	var err error
	c.Authorizer, err = union.New(members...)
	c.RuleResolver = union.NewRuleResolvers(c.nodes, byRole)
	return c, err
}

var identifier = nodeidentifier.NewDefaultNodeIdentifier()

// lazyNodeAuthorizer builds the graph of Pods and volumes when a node first asks.
type lazyNodeAuthorizer func() *node.NodeAuthorizer

func (build lazyNodeAuthorizer) Authorize(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if _, isNode := identifier.NodeIdentity(a.GetUser()); !isNode {
		return authorizer.DecisionNoOpinion, "", nil
	}
	return build().Authorize(ctx, a)
}

func (build lazyNodeAuthorizer) RulesFor(ctx context.Context, who user.Info, namespace string) ([]authorizer.ResourceRuleInfo, []authorizer.NonResourceRuleInfo, bool, error) {
	return build().RulesFor(ctx, who, namespace)
}

func newNodeAuthorizer(factory *informer.Factory) *node.NodeAuthorizer {
	var slices resourceinformers.ResourceSliceInformer
	if utilfeature.DefaultFeatureGate.Enabled(features.DynamicResourceAllocation) {
		slices = informer.Typed(factory).Resource().V1().ResourceSlices()
	}
	var certificateRequests certificatesinformers.PodCertificateRequestInformer
	if utilfeature.DefaultFeatureGate.Enabled(features.PodCertificateRequest) {
		certificateRequests = informer.Typed(factory).Certificates().V1().PodCertificateRequests()
	}
	graph, core := node.NewGraph(), informer.Typed(factory).Core().V1()
	node.AddGraphEventHandlers(graph, core.Nodes(), core.Pods(), core.PersistentVolumes(),
		informer.Typed(factory).Storage().V1().VolumeAttachments(), slices, certificateRequests)
	return node.NewAuthorizer(graph, identifier, bootstrappolicy.NodeRules())
}
