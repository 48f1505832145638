package scc

import (
	"cmp"
	"errors"
	"fmt"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
)

// rules is an SCC within one Namespace, which supplies the IDs and the level that the SCC leaves open.
// Each of these fields is nil where anything is allowed.
type rules struct {
	*constraint
	users               *securityv1.IDRange
	seLinux             *corev1.SELinuxOptions
	fsGroups, podGroups []securityv1.IDRange
}

// rulesWithin fails if any one of the SCCs cannot be completed, whoever may use it.
func rulesWithin(namespace string, allocated allocation, constraints []*constraint) ([]*rules, error) {
	for _, key := range []string{securityv1.UIDRangeAnnotation, securityv1.MCSAnnotation} {
		if _, ok := allocated[key]; !ok {
			return nil, fmt.Errorf("error fetching namespace %q: unable to find annotation %s", namespace, key)
		}
	}
	var (
		all  []*rules
		errs []error
	)
	for _, c := range constraints {
		r := &rules{constraint: c}
		if lacking, err := r.complete(allocated); err != nil {
			errs = append(errs, fmt.Errorf("unable to find pre-allocated %s annotation for namespace %s while trying to configure SCC %s: %w", lacking, namespace, c.Name, err))
		} else if err := whyUnusable(c); err != nil {
			errs = append(errs, fmt.Errorf("error creating provider for SCC %s in namespace %s: %w", c.Name, namespace, err))
		}
		all = append(all, r)
	}
	if len(errs) > 0 {
		return nil, utilerrors.NewAggregate(errs)
	}
	return all, nil
}

// complete returns, with an error, OpenShift's word for the annotation at fault.
func (r *rules) complete(allocated allocation) (lacking string, err error) {
	if err := r.completeUsers(allocated); err != nil {
		return "uid", err
	}
	if r.SELinuxContext.Type == securityv1.SELinuxStrategyMustRunAs {
		r.seLinux = cmp.Or(r.SELinuxContext.SELinuxOptions.DeepCopy(), &corev1.SELinuxOptions{})
		if r.seLinux.Level == "" {
			if r.seLinux.Level, err = allocated.nonEmpty(securityv1.MCSAnnotation); err != nil {
				return "mcs", err
			}
		}
	}
	if r.FSGroup.Type == securityv1.FSGroupStrategyMustRunAs {
		r.fsGroups = r.FSGroup.Ranges
		if len(r.fsGroups) == 0 {
			groups, err := allocated.groups()
			if err != nil {
				return "group", err
			}
			r.fsGroups = []securityv1.IDRange{{Min: groups[0].Min, Max: groups[0].Min}}
		}
	}
	if r.SupplementalGroups.Type == securityv1.SupplementalGroupsStrategyMustRunAs {
		r.podGroups = r.SupplementalGroups.Ranges
		if len(r.podGroups) == 0 {
			r.podGroups, err = allocated.groups()
		}
	}
	return "group", err
}

func (r *rules) completeUsers(allocated allocation) error {
	switch user := r.RunAsUser; {
	case user.Type == securityv1.RunAsUserStrategyMustRunAs && user.UID != nil:
		r.users = &securityv1.IDRange{Min: *user.UID, Max: *user.UID}
	case user.Type != securityv1.RunAsUserStrategyMustRunAsRange:
	case user.UIDRangeMin != nil && user.UIDRangeMax != nil:
		r.users = &securityv1.IDRange{Min: *user.UIDRangeMin, Max: *user.UIDRangeMax}
	case user.UIDRangeMin == nil && user.UIDRangeMax == nil:
		users, err := allocated.users()
		r.users = &users
		return err
	}
	return nil
}

// whyUnusable finds, in OpenShift's words, a strategy that no Namespace can complete.
//
//nolint:staticcheck // OpenShift begins these errors with a capital
func whyUnusable(c *constraint) error {
	user := c.RunAsUser
	isRange := user.Type == securityv1.RunAsUserStrategyMustRunAsRange
	switch {
	case strategyPoints[string(user.Type)] == 0:
		return fmt.Errorf("Unrecognized RunAsUser strategy type %s", user.Type)
	case user.Type == securityv1.RunAsUserStrategyMustRunAs && user.UID == nil:
		return errors.New("MustRunAs requires a UID")
	case isRange && user.UIDRangeMin == nil && user.UIDRangeMax != nil:
		return errors.New("MustRunAsRange requires a UIDRangeMin")
	case isRange && user.UIDRangeMin != nil && user.UIDRangeMax == nil:
		return errors.New("MustRunAsRange requires a UIDRangeMax")
	}
	for _, strategy := range [][2]string{
		{"SELinuxContext", string(c.SELinuxContext.Type)}, {"FSGroup", string(c.FSGroup.Type)}, {"SupplementalGroups", string(c.SupplementalGroups.Type)},
	} {
		if name, kind := strategy[0], strategy[1]; kind != "MustRunAs" && kind != "RunAsAny" {
			return fmt.Errorf("Unrecognized %s strategy type %s", name, kind)
		}
	}
	return nil
}

// apply returns a copy of a Pod with the SCC's defaults, and what the SCC then has against it.
func (r *rules) apply(pod *corev1.Pod) (*corev1.Pod, []fault) {
	filled := pod.DeepCopy()
	r.fill(filled)
	return filled, r.check(filled)
}
