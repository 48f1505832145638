package labels

import (
	psa "k8s.io/pod-security-admission/api"

	"github.com/kubeverdict/kubeverdict/internal/controller"
)

// Suggestion is the tightest Pod Security level that a Namespace's workloads meet.
type Suggestion struct {
	Level     psa.Level `json:"level"`
	Workloads int       `json:"workloads"`
	// Next is the level after it, and Blockers what keeps the Namespace from that. Both are empty for restricted.
	Next     psa.Level `json:"next,omitempty"`
	Blockers []Blocker `json:"blockers,omitempty"`
}

// Blocker is a workload that a level would refuse.
type Blocker struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Message string `json:"message"`
}

func suggest(workloads []controller.Workload) *Suggestion {
	s := &Suggestion{Level: psa.LevelPrivileged, Workloads: len(workloads)}
	for _, level := range []psa.Level{psa.LevelBaseline, psa.LevelRestricted} {
		for _, workload := range workloads {
			if violations := workload.Violations(psa.LevelVersion{Level: level, Version: psa.LatestVersion()}); violations != "" {
				s.Next, s.Blockers = level, append(s.Blockers, Blocker{workload.Kind.Kind, workload.Name, violations})
			}
		}
		if s.Next != "" {
			break
		}
		s.Level = level
	}
	return s
}
