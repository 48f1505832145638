package builtin

import (
	"errors"
	"net"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	networkinglisters "k8s.io/client-go/listers/networking/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/api/servicecidr"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/pkg/registry/core/service/allocator"
	"k8s.io/kubernetes/pkg/registry/core/service/ipallocator"
	"k8s.io/kubernetes/pkg/registry/core/service/portallocator"
	netutils "k8s.io/utils/net"

	"github.com/kubeverdict/kubeverdict/internal/server/informer"
)

// ServiceRange is kubeadm's default range of cluster IPs.
const ServiceRange = "10.96.0.0/12"

// allocators hand out the addresses and ports of Services.
type allocators struct {
	ranges    []*ipallocator.Range // the primary family's first
	addresses map[core.IPFamily]ipallocator.Interface
	ports     portallocator.Interface
}

// newAllocators returns allocators that also follow the stored Services, since
// loading and rollback write those without asking.
func newAllocators(informers *informer.Factory, ranges []*net.IPNet) (*allocators, error) {
	if len(ranges) == 0 {
		_, cidr, _ := net.ParseCIDR(ServiceRange) // a constant
		ranges = []*net.IPNet{cidr}
	}
	ports, err := portallocator.New(utilnet.PortRange{Base: 30000, Size: 2768}, newPool)
	if err != nil {
		return nil, err
	}
	a := &allocators{addresses: map[core.IPFamily]ipallocator.Interface{}, ports: ports}
	for _, cidr := range ranges {
		addresses, err := ipallocator.New(cidr, newPool)
		if err != nil {
			return nil, err
		}
		a.ranges = append(a.ranges, addresses)
		a.addresses[addresses.IPFamily()] = addressAllocator{Interface: addresses, cidrs: informer.Typed(informers).Networking().V1().ServiceCIDRs().Lister()}
	}
	_, err = informers.For(&corev1.Service{}).AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(service any) { a.serviceChanged(nil, service) },
		UpdateFunc: a.serviceChanged,
		DeleteFunc: func(service any) { a.serviceChanged(service, nil) },
	})
	return a, err
}

func (a *allocators) serviceChanged(before, after any) {
	old, _ := before.(*corev1.Service)
	current, _ := after.(*corev1.Service)
	for _, addresses := range a.ranges {
		follow(addresses, clusterIPs(old), clusterIPs(current), net.IP.Equal)
	}
	follow(a.ports, nodePorts(old), nodePorts(current), func(a, b int) bool { return a == b })
}

type valueAllocator[T any] interface {
	Has(T) bool
	Allocate(T) error
	Release(T) error
}

// follow ignores errors: loaded state may hold values outside our ranges.
func follow[T any](values valueAllocator[T], old, current []T, equal func(T, T) bool) {
	for _, value := range old {
		if !slices.ContainsFunc(current, func(other T) bool { return equal(value, other) }) {
			_ = values.Release(value)
		}
	}
	for _, value := range current {
		if !values.Has(value) {
			_ = values.Allocate(value)
		}
	}
}

func clusterIPs(service *corev1.Service) []net.IP {
	if service == nil {
		return nil
	}
	var ips []net.IP
	for _, address := range sets.List(sets.New(service.Spec.ClusterIPs...).Insert(service.Spec.ClusterIP)) {
		if ip := netutils.ParseIPSloppy(address); ip != nil {
			ips = append(ips, ip)
		}
	}
	return ips
}

func nodePorts(service *corev1.Service) []int {
	if service == nil {
		return nil
	}
	ports := []int{int(service.Spec.HealthCheckNodePort)}
	for _, port := range service.Spec.Ports {
		ports = append(ports, int(port.NodePort))
	}
	return slices.DeleteFunc(ports, func(port int) bool { return port == 0 })
}

// addressAllocator answers for addresses outside its own range as the real
// server's ServiceCIDR allocator does.
type addressAllocator struct {
	ipallocator.Interface
	cidrs  networkinglisters.ServiceCIDRLister
	dryRun bool
}

func (a addressAllocator) DryRun() ipallocator.Interface {
	return addressAllocator{Interface: a.Interface.DryRun(), cidrs: a.cidrs, dryRun: true}
}

func (a addressAllocator) Allocate(ip net.IP) error {
	err := a.Interface.Allocate(ip)
	if _, outside := errors.AsType[*ipallocator.ErrNotInRange](err); !outside {
		return err
	}
	if len(servicecidr.ContainsIP(a.cidrs, ip)) > 0 {
		return nil
	}
	if a.dryRun { // upstream asks one range, and passes on its words
		return err
	}
	return ipallocator.ErrMismatchedNetwork
}

// pool hands out the lowest free offset, where upstream's picks at random.
type pool struct {
	mu   sync.Mutex
	size int
	// first keeps picks away from the round numbers that people choose.
	first int
	next  int // every offset from first up to first+next is used
	used  sets.Set[int]
	// picked holds the offsets that we chose. Asking for one is no conflict,
	// since a real server would almost surely have chosen another.
	picked sets.Set[int]
}

func newPool(size int, _ string, _ int) (allocator.Interface, error) {
	return &pool{size: size, first: size/2 + 17, used: sets.New[int](), picked: sets.New[int]()}, nil
}

func (p *pool) Allocate(offset int) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used.Has(offset) && !p.picked.Has(offset) {
		return false, nil
	}
	p.used.Insert(offset)
	p.picked.Delete(offset)
	return true, nil
}

func (p *pool) AllocateNext() (int, bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for ; p.next < p.size; p.next++ {
		if offset := (p.first + p.next) % p.size; !p.used.Has(offset) {
			p.used.Insert(offset)
			p.picked.Insert(offset)
			return offset, true, nil
		}
	}
	return 0, false, nil
}

func (p *pool) Release(offset int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used.Delete(offset)
	p.picked.Delete(offset)
	p.next = min(p.next, (offset-p.first+p.size)%p.size)
	return nil
}

func (p *pool) Has(offset int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used.Has(offset)
}

func (p *pool) Free() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.size - len(p.used)
}

func (p *pool) ForEach(visit func(int)) {
	p.mu.Lock()
	offsets := sets.List(p.used)
	p.mu.Unlock()
	for _, offset := range offsets {
		visit(offset)
	}
}

func (*pool) Destroy() {}
