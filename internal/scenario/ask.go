package scenario

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/stable"
)

// A small Go map yields two keys in their rarer order one time in eight, so 96
// repeats miss that about once in 400,000. Large bodies get fewer, to bound the time.
const (
	mostRepeats, fewestRepeats = 96, 8
	repeatBudgetBytes          = 2 << 20
)

// ask sends a request, and returns the same words on every run.
//
// A test may expect a message exactly, so faults must stay in the server's order
// where it has one, and be sorted only where that order is chance. A refused
// request changes nothing, so repeating it tells the two apart.
func ask(cluster Cluster, request server.Request) *server.Response {
	first := cluster.Do(request)
	if first.Allowed() {
		return first
	}
	least := stable.Sorted(first.Status)
	// Server-side apply stops at the first undecodable field that it meets, so there the fault itself is chance.
	choosesFault := request.Verb == server.Apply && first.Code == http.StatusInternalServerError
	if least.Message == first.Status.Message && !choosesFault {
		return first
	}

	varies := false
	request.Trace = trace.Verdict
	for range min(max(repeatBudgetBytes/(len(request.Body)+1), fewestRepeats), mostRepeats) {
		again := cluster.Do(request)
		if again.Allowed() {
			return again // only a real server, whose caches lag, changes its mind
		}
		if choosesFault {
			if sorted := stable.Sorted(again.Status); sorted.Message < least.Message {
				least = sorted
			}
		}
		if varies = varies || !sameOrder(first, again); varies && !choosesFault {
			break
		}
	}
	if varies {
		first.Status = least
		first.Body, _ = json.Marshal(least) // a Status has nothing that JSON cannot hold
	}
	return first
}

// sameOrder goes by the causes where it can, since the message may hold a generated name.
func sameOrder(a, b *server.Response) bool {
	if a.Status.Details == nil || b.Status.Details == nil || len(a.Status.Details.Causes) == 0 {
		return a.Status.Message == b.Status.Message
	}
	return slices.Equal(a.Status.Details.Causes, b.Status.Details.Causes)
}
