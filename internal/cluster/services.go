package cluster

import (
	"errors"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	netutils "k8s.io/utils/net"

	"github.com/kubeverdict/kubeverdict/internal/input"
)

// readServiceRanges reads the ranges of cluster IPs from the ServiceCIDR in which an API server publishes its flag.
func (c *Cluster) readServiceRanges(items []*input.Item) {
	for _, item := range slices.Backward(items) { // the later wins, as in the cluster
		if item.Object.GroupVersionKind() != networkingv1.SchemeGroupVersion.WithKind("ServiceCIDR") || item.Object.GetName() != "kubernetes" {
			continue
		}
		cidrs, _, _ := unstructured.NestedStringSlice(item.Object.Object, "spec", "cidrs") // none, for any other type
		ranges, _ := netutils.ParseCIDRs(cidrs)                                            // none, if one is malformed
		if dualStack, _ := netutils.IsDualStackCIDRs(ranges); len(ranges) == 1 || len(ranges) == 2 && dualStack {
			c.Options.ServiceRanges = ranges
		} else {
			c.leaveOut(item, errors.New("the ServiceCIDR kubernetes must list one CIDR, or one of each IP family"))
		}
		return
	}
}

// KnowsServiceRanges reports whether the state gave the ranges, so that they are no assumption.
func (c *Cluster) KnowsServiceRanges() bool {
	return len(c.Options.ServiceRanges) > 0
}
