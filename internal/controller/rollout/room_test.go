package rollout

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/kubeverdict/kubeverdict/internal/seeded"
	"github.com/kubeverdict/kubeverdict/internal/server/quota"
)

// TestProgressIsThatOfAControllerGoingPodByPod plays the Deployment controller's two moves under limits on Pods and on CPU.
func TestProgressIsThatOfAControllerGoingPodByPod(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		draw := func(name string, least, most int) int { return rapid.IntRange(least, most).Draw(t, name) }
		had, wanted := draw("had", 1, 12), draw("wanted", 1, 12)
		unavailable := draw("unavailable", 0, wanted)
		surge := draw("surge", max(0, 1-unavailable), 4)
		oldCPU, newCPU, maxPods, maxCPU := draw("oldCPU", 1, 4), draw("newCPU", 1, 4), draw("maxPods", 1, 14), draw("maxCPU", 1, 50)
		fitsAnother := func(old, updated int) bool { return old+updated < maxPods && old*oldCPU+(updated+1)*newCPU <= maxCPU }

		old, updated := had, 0
		for moved := true; moved && updated < wanted; {
			switch {
			case old+updated < wanted+surge && fitsAnother(old, updated):
				updated++
			case old > 0 && old+updated > wanted-unavailable:
				old--
			default:
				moved = false
			}
		}

		lacks := room(func(old quota.Reservation, n int) quota.Shortage {
			if fitsAnother(old.Count(), n) {
				return nil
			}
			return quota.Shortage{"q": nil}
		})
		if got := lacks.progress(update{old: quota.Reservation{{Count: had}}, wanted: wanted, maxUnavailable: unavailable}); got != updated {
			t.Fatalf("got to %d new Pods, want %d", got, updated)
		}
	})
}
