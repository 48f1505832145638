package cluster

import (
	"errors"
	"net"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	netutils "k8s.io/utils/net"

	"github.com/kubeverdict/kubeverdict/internal/input"
)

// serviceRanges reads the ranges of cluster IPs from the ServiceCIDR in which an API server publishes its flag.
func serviceRanges(items []*input.Item) ([]*net.IPNet, []Refusal) {
	for _, item := range slices.Backward(items) { // the later wins, as in the cluster
		if item.Object.GroupVersionKind() != networkingv1.SchemeGroupVersion.WithKind("ServiceCIDR") || item.Object.GetName() != "kubernetes" {
			continue
		}
		cidrs, _, _ := unstructured.NestedStringSlice(item.Object.Object, "spec", "cidrs") // none, for any other type
		ranges, _ := netutils.ParseCIDRs(cidrs)                                            // none, if one is malformed
		if dualStack, _ := netutils.IsDualStackCIDRs(ranges); len(ranges) == 1 || len(ranges) == 2 && dualStack {
			return ranges, nil
		}
		return nil, []Refusal{{item, errors.New("the ServiceCIDR kubernetes must list one CIDR, or one of each IP family")}}
	}
	return nil, nil
}
