package scc

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// OpenShift gives each Namespace the first free block of this pool, and an SELinux level that goes with the block.
const (
	poolStart = 1_000_000_000
	blockSize = 10_000
	blocks    = 100_000
)

// assumedBlock stands for whichever block a Namespace will get. It is the last, which no real cluster reaches,
// so a Namespace that has it is known to have it from us.
const assumedBlock = blocks - 1

// allocation holds a Namespace's annotations.
type allocation map[string]string

func blockRange(block int64) string {
	return fmt.Sprintf("%d/%d", poolStart+block*blockSize, blockSize)
}

// blockLevel returns every fifth pair of categories, counting them as (1,0), (2,0), (2,1), (3,0).
func blockLevel(block int64) string {
	first, second := int64(1), 5*block
	for ; second >= first; first++ {
		second -= first
	}
	return fmt.Sprintf("s0:c%d,c%d", first, second)
}

// Allocate gives a Namespace with no UID range the assumed one.
func (p *plugin) Allocate(namespace *corev1.Namespace) map[string]string {
	if _, allocated := namespace.Annotations[securityv1.UIDRangeAnnotation]; allocated || !p.assume {
		return nil
	}
	added := allocation(nil).withBlock(assumedBlock)
	if _, ok := namespace.Annotations[securityv1.MCSAnnotation]; !ok {
		added[securityv1.MCSAnnotation] = blockLevel(assumedBlock)
	}
	return added
}

func (a allocation) withBlock(block int64) allocation {
	ids := blockRange(block)
	return allocation(labels.Merge(labels.Set(a), labels.Set{securityv1.UIDRangeAnnotation: ids, securityv1.SupplementalGroupsAnnotation: ids}))
}

func (a allocation) isAssumed() bool {
	return a[securityv1.UIDRangeAnnotation] == blockRange(assumedBlock)
}

// alternatives returns, for an assumed allocation, the others that could change the verdict on a Pod:
// those that have the IDs and the level which it names.
func (a allocation) alternatives(pod *corev1.Pod) []allocation {
	ids, level := namedBy(pod)
	base := maps.Clone(a)
	if a[securityv1.MCSAnnotation] == blockLevel(assumedBlock) && isAllocatable(level) {
		base[securityv1.MCSAnnotation] = level
	}
	var found []int64
	for _, id := range ids {
		// An ID of the assumed block is one that an SCC has filled in.
		if block := (id - poolStart) / blockSize; id >= poolStart && block < assumedBlock {
			found = append(found, block)
		}
	}
	var others []allocation
	for _, block := range slices.Compact(slices.Sorted(slices.Values(found))) {
		others = append(others, base.withBlock(block))
	}
	if len(others) == 0 && !maps.Equal(base, a) {
		return []allocation{base}
	}
	return others
}

// namedBy returns the user and group IDs in a Pod, and one of its SELinux levels.
func namedBy(pod *corev1.Pod) (ids []int64, level string) {
	note := func(seLinux *corev1.SELinuxOptions, named ...*int64) {
		if seLinux != nil && level == "" {
			level = seLinux.Level
		}
		for _, id := range named {
			if id != nil {
				ids = append(ids, *id)
			}
		}
	}
	if own := pod.Spec.SecurityContext; own != nil {
		note(own.SELinuxOptions, own.RunAsUser, own.FSGroup)
		ids = append(ids, own.SupplementalGroups...)
	}
	for _, container := range containersOf(pod) {
		if own := container.SecurityContext; own != nil {
			note(own.SELinuxOptions, own.RunAsUser)
		}
	}
	return ids, level
}

func isAllocatable(level string) bool {
	var first, second int
	_, err := fmt.Sscanf(level+".", "s0:c%d,c%d.", &first, &second)
	return err == nil
}

// The errors below are in OpenShift's words.

func (a allocation) nonEmpty(key string) (string, error) {
	if a[key] == "" {
		return "", fmt.Errorf("found annotation %s but it was empty", key)
	}
	return a[key], nil
}

func (a allocation) users() (securityv1.IDRange, error) {
	text, err := a.nonEmpty(securityv1.UIDRangeAnnotation)
	if err != nil {
		return securityv1.IDRange{}, err
	}
	return parseRange(text)
}

func (a allocation) groups() ([]securityv1.IDRange, error) {
	text, ok := a[securityv1.SupplementalGroupsAnnotation]
	if !ok {
		text = a[securityv1.UIDRangeAnnotation]
	}
	if text == "" {
		return nil, fmt.Errorf("unable to find groups using %s and %s annotations", securityv1.SupplementalGroupsAnnotation, securityv1.UIDRangeAnnotation)
	}
	var ranges []securityv1.IDRange
	for part := range strings.SplitSeq(text, ",") {
		ids, err := parseRange(part)
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, ids)
	}
	return ranges, nil
}

// parseRange reads start/size or start-end. OpenShift's messages for a malformed one are those of Sscanf.
func parseRange(text string) (securityv1.IDRange, error) {
	var start, second uint32
	if strings.Contains(text, "/") {
		_, err := fmt.Sscanf(text, "%d/%d", &start, &second)
		return securityv1.IDRange{Min: int64(start), Max: int64(start + second - 1)}, err
	}
	_, err := fmt.Sscanf(text, "%d-%d", &start, &second)
	return securityv1.IDRange{Min: int64(start), Max: int64(second)}, err
}
