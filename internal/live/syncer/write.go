package syncer

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
)

// sync makes at most one write. Each names the resourceVersion that it was decided on,
// so that a cache which lags cannot overwrite what a user has just set.
func (s *Syncer) sync(ctx context.Context, name string) (wrote bool, err error) {
	namespace := s.caches.namespace(name)
	if namespace == nil {
		return false, nil
	}
	syncer, err := s.caches.current()
	if err != nil {
		return false, err
	}
	var dryRun []string
	if s.DryRun {
		dryRun = []string{metav1.DryRunAll}
	}
	switch outcome := syncer.Predict(namespace); {
	case len(outcome.TakeOver) > 0 && !s.DryRun: // the write's own event brings the Namespace back for the rest
		owners := metav1.ObjectMeta{ResourceVersion: namespace.ResourceVersion, ManagedFields: labelsync.HandOver(namespace, outcome.TakeOver)}
		patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: owners}) // it came from JSON
		_, err = s.client.CoreV1().Namespaces().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: labelsync.Manager})
	case outcome.Write:
		options := metav1.ApplyOptions{FieldManager: labelsync.Manager, Force: outcome.Force || len(outcome.TakeOver) > 0, DryRun: dryRun}
		if _, err = s.client.CoreV1().Namespaces().Apply(ctx, outcome.Wanted(name).WithResourceVersion(namespace.ResourceVersion), options); err == nil {
			s.Log.Info("set the level", "namespace", name, "level", outcome.Level, "because", outcome.Chain.String(), "dryRun", s.DryRun)
			s.events.Eventf(namespace, corev1.EventTypeNormal, "PodSecuritySynced", "The level is %s: %s", outcome.Level, outcome.Chain)
		}
	default:
		s.Log.Debug("nothing to write", "namespace", name, "because", outcome.Stopped)
		return false, nil
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		s.events.Event(namespace, corev1.EventTypeWarning, "PodSecuritySyncFailed", err.Error())
	}
	return err == nil, err
}
