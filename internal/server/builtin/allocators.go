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
	"k8s.io/kubernetes/pkg/registry/core/service/allocator"
	"k8s.io/kubernetes/pkg/registry/core/service/ipallocator"
	"k8s.io/kubernetes/pkg/registry/core/service/portallocator"
	netutils "k8s.io/utils/net"

	"github.com/kubeverdict/kubeverdict/internal/server/informer"
)

// ServiceRange is kubeadm's default range of cluster IPs.
const ServiceRange = "10.96.0.0/12"

// newAllocators returns allocators that also follow the stored Services, since
// loading and rollback write those without asking.
func newAllocators(informers *informer.Factory) (ipallocator.Interface, portallocator.Interface, error) {
	_, cidr, err := net.ParseCIDR(ServiceRange)
	if err != nil {
		return nil, nil, err
	}
	addresses, err := ipallocator.New(cidr, newPool)
	if err != nil {
		return nil, nil, err
	}
	ports, err := portallocator.New(utilnet.PortRange{Base: 30000, Size: 2768}, newPool)
	if err != nil {
		return nil, nil, err
	}
	changed := func(before, after any) {
		old, _ := before.(*corev1.Service)
		current, _ := after.(*corev1.Service)
		follow(addresses, clusterIPs(old), clusterIPs(current), net.IP.Equal)
		follow(ports, nodePorts(old), nodePorts(current), func(a, b int) bool { return a == b })
	}
	_, err = informers.For(&corev1.Service{}).AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(service any) { changed(nil, service) },
		UpdateFunc: changed,
		DeleteFunc: func(service any) { changed(service, nil) },
	})
	return addressAllocator{addresses, informers.Networking().V1().ServiceCIDRs().Lister()}, ports, err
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
	if ip := netutils.ParseIPSloppy(service.Spec.ClusterIP); ip != nil {
		return []net.IP{ip}
	}
	return nil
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

// addressAllocator answers for addresses outside the default range as the real
// server's ServiceCIDR allocator does.
type addressAllocator struct {
	*ipallocator.Range
	cidrs networkinglisters.ServiceCIDRLister
}

func (a addressAllocator) Allocate(ip net.IP) error {
	err := a.Range.Allocate(ip)
	if _, outside := errors.AsType[*ipallocator.ErrNotInRange](err); !outside {
		return err
	}
	if len(servicecidr.ContainsIP(a.cidrs, ip)) > 0 {
		return nil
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
