package rollout

import (
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/quota"
	"github.com/kubeverdict/kubeverdict/internal/server/workload"
)

// Outcome is what became of a workload.
type Outcome struct {
	Demand workload.Demand
	// Mask takes out of a message what changes from one template or day to the next.
	Mask func(string) string
	// Requests holds the controllers' creates, in order.
	Requests []Request
	// Refusal is nil if the workload gets its Pods.
	Refusal *Refusal
}

// Request is a controller's create, with the server's answer.
type Request struct {
	workload.Submission
	Part Part
	// Index is that of the Pod that it is for, from 0.
	Index    int
	Response *server.Response
}

// Part is what a request makes.
type Part int

// The parts. A StatefulSet's claims count as its Pods, which are not created without them.
const (
	Pods Part = iota
	// Revision is a ReplicaSet, a Job or a ControllerRevision.
	Revision
	EphemeralClaim
)

// Refusal is the request that stops a workload.
type Refusal struct {
	Request
	// Message is the server's, with hashes and times masked.
	Message string
	// OverQuota is set if a quota has no room for it.
	OverQuota bool
	// Existing is the number of Pods that the workload is known to have already.
	Existing int
	// Hypothetical is set if the controller has no Pod to make now.
	Hypothetical bool
	// Stall is set if the Pods would fit, were the old ones gone first.
	Stall *Stall
}

// Stall is a rolling update that can neither add a new Pod nor remove an old one.
type Stall struct {
	// New and Old count the Pods at that point.
	New, Old int
	// Needs holds the limits under which the whole update would pass.
	Needs quota.Shortage
	// MaxUnavailable is the least that would let it pass under the present limits.
	MaxUnavailable int
}
