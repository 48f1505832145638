// Package syncer runs Pod Security label sync as a controller. What to write is decided by labelsync, as it is offline.
package syncer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
)

// Options says how to run.
type Options struct {
	Mode labelsync.Mode
	// DryRun sends each write as a dry run, and takes no Lease and records no Event.
	DryRun bool
	// LeaseNamespace is where replicas elect a leader; empty for no election.
	LeaseNamespace string
	Log            *slog.Logger
	Metrics        prometheus.Registerer
}

// Syncer is the controller.
type Syncer struct {
	Options
	client kubernetes.Interface
	// leases has a rate limit of its own, so that a burst of writes cannot cost the Lease.
	leases coordinationv1.LeasesGetter
	caches *caches
	queue  workqueue.TypedRateLimitingInterface[string]
	events record.EventRecorder
	ready  atomic.Bool
	// working is held by whoever takes from the queue: one term as leader may begin before the last has wound down.
	working sync.Mutex

	syncs   *prometheus.CounterVec
	leading prometheus.Gauge
}

var constraints = controller.ConstraintKind.GroupVersion().WithResource("securitycontextconstraints")

// New fails where SCCs are not served, since there would be no level to follow.
func New(config *rest.Config, options Options) (*Syncer, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = 50, 100
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	custom, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	leases, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	served, err := client.Discovery().ServerResourcesForGroupVersion(constraints.GroupVersion().String())
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if err != nil || !slices.ContainsFunc(served.APIResources, func(resource metav1.APIResource) bool { return resource.Name == constraints.Resource }) {
		return nil, fmt.Errorf("the cluster does not serve SecurityContextConstraints (%s), from which label sync takes its levels", constraints.GroupVersion())
	}

	// It backs off for each Namespace, but never for so long that an outage's end goes unnoticed.
	backOff := workqueue.NewTypedWithMaxWaitRateLimiter(workqueue.DefaultTypedControllerRateLimiter[string](), 30*time.Second)
	metrics := promauto.With(options.Metrics)
	s := &Syncer{
		Options: options, client: client, leases: leases, queue: workqueue.NewTypedRateLimitingQueue(backOff),
		syncs: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "kubeverdict_syncs_total", Help: "Namespaces looked at, by result: unchanged, written, stale or failed.",
		}, []string{"result"}),
		leading: metrics.NewGauge(prometheus.GaugeOpts{Name: "kubeverdict_sync_leader", Help: "1 on the replica that writes."}),
	}
	s.caches, err = newCaches(client, custom, options.Mode, s.queue.Add)
	return s, err
}

// Ready reports whether it has read the cluster. A replica that waits for the Lease is ready too.
func (s *Syncer) Ready() bool {
	return s.ready.Load()
}

// Run returns when the context ends.
func (s *Syncer) Run(ctx context.Context) error {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	if s.events = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: name}); !s.DryRun {
		broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: s.client.CoreV1().Events("")})
	}
	defer context.AfterFunc(ctx, s.queue.ShutDown)()
	if !s.caches.fill(ctx) {
		return nil
	}
	s.ready.Store(true)
	if s.DryRun || s.LeaseNamespace == "" {
		s.lead(ctx)
		return nil
	}
	return s.whileElected(ctx, s.lead)
}

// lead works until the context ends.
func (s *Syncer) lead(ctx context.Context) {
	s.working.Lock()
	defer s.working.Unlock()
	s.Log.Info("syncing", "mode", s.Mode, "dryRun", s.DryRun)
	s.leading.Set(1)
	defer s.leading.Set(0)
	defer context.AfterFunc(ctx, func() { s.queue.Add("") })() // to wake the loop
	for ctx.Err() == nil {
		namespace, stopped := s.queue.Get()
		if stopped {
			return
		}
		s.process(ctx, namespace)
	}
}

func (s *Syncer) process(ctx context.Context, namespace string) {
	defer s.queue.Done(namespace)
	wrote, err := s.sync(ctx, namespace)
	result := "unchanged"
	switch {
	case apierrors.IsConflict(err) || errors.Is(err, context.Canceled):
		result = "stale"
	case err != nil:
		result = "failed"
		s.Log.Error("could not sync", "namespace", namespace, "error", err)
	case wrote:
		result = "written"
	}
	if s.syncs.WithLabelValues(result).Inc(); err != nil {
		s.queue.AddRateLimited(namespace)
	} else {
		s.queue.Forget(namespace)
	}
}
