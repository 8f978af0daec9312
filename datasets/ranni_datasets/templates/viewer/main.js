// Each part follows the state by itself. The readout comes first, as it uncovers the others.
import "viewer/readout.js";
import "viewer/playback.js";
import "viewer/above.js";
import "viewer/timeline.js";
import "viewer/gestures.js";
import "viewer/controls.js";
import "viewer/episode_list.js";
import { openAddress } from "viewer/links.js";

openAddress();
