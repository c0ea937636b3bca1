// Skeletal animation: walk the joint hierarchy, then move each vertex by a
// weighted blend of four joint transforms.
#include "../harness.h"

enum { JOINTS = 32, VERTICES = 256, INFLUENCES = 4 };
typedef float Mat4 MATRIX(4, 4);
typedef float Vec4 MATRIX(4, 1);

typedef struct {
  Mat4 local, inverse_bind;
  int parent;  // An earlier joint, or -1 for a root.
} Joint;

typedef struct {
  Vec4 position;
  float weight[INFLUENCES];
  unsigned char joint[INFLUENCES];
} Vertex;

KERNEL void skin(Vec4* out, const Vertex* vertices, int count,
                 const Joint* joints) {
  Mat4 world[JOINTS], palette[JOINTS];
  for (int j = 0; j < JOINTS; j++) {
    const Joint* joint = &joints[j];
    world[j] =
        joint->parent < 0 ? joint->local : world[joint->parent] * joint->local;
    palette[j] = world[j] * joint->inverse_bind;
  }
  for (int i = 0; i < count; i++) {
    const Vertex* v = &vertices[i];
    Mat4 blend = palette[v->joint[0]] * v->weight[0];
    for (int k = 1; k < INFLUENCES; k++)
      blend += palette[v->joint[k]] * v->weight[k];
    out[i] = blend * v->position;
  }
}

static Joint joints[JOINTS];
static Vertex vertices[VERTICES];
static Vec4 skinned[VERTICES];

static void run(void) { skin(skinned, vertices, VERTICES, joints); }

// A rotation about one coordinate axis, and a translation.
static Mat4 random_pose(void) {
  int x = (int)uniform(0, 3), y = (x + 1) % 3, z = (x + 2) % 3;
  float angle = (float)uniform(-1, 1);
  Mat4 m = {};
  m[x][x] = m[3][3] = 1;
  m[y][y] = m[z][z] = cosf(angle);
  m[z][y] = sinf(angle);
  m[y][z] = -sinf(angle);
  for (int i = 0; i < 3; i++) m[i][3] = (float)uniform(-1, 1);
  return m;
}

static Ref reference(void) {
  Ref world[JOINTS], palette[JOINTS], want = ref_zero(4, VERTICES);
  for (int j = 0; j < JOINTS; j++) {
    Ref local = ref_f32(&joints[j].local, 4, 4);
    world[j] =
        joints[j].parent < 0 ? local : ref_mul(world[joints[j].parent], local);
    palette[j] = ref_mul(world[j], ref_f32(&joints[j].inverse_bind, 4, 4));
  }
  FOR_EACH(want, row, i) {
    const Vertex* v = &vertices[i];
    Ref position = ref_f32(&v->position, 4, 1);
    for (int k = 0; k < INFLUENCES; k++)
      for (int col = 0; col < 4; col++)
        AT(want, row, i) += v->weight[k] * AT(palette[v->joint[k]], row, col) *
                            AT(position, col, 0);
  }
  return want;
}

int main(int argc, char** argv) {
  for (int j = 0; j < JOINTS; j++) {
    joints[j].local = random_pose();
    joints[j].inverse_bind = random_pose();
    joints[j].parent = j == 0 ? -1 : (j - 1) / 2;
  }
  for (Vertex* v = vertices; v < vertices + VERTICES; v++) {
    fill_f32(&v->position, sizeof v->position, -1, 1);
    v->position[3][0] = 1;
    float remaining = 1;
    for (int k = 0; k < INFLUENCES; k++) {
      v->joint[k] = (unsigned char)uniform(0, JOINTS);
      v->weight[k] = k == INFLUENCES - 1 ? remaining
                                         : remaining * (float)uniform(0.3, 0.7);
      remaining -= v->weight[k];
    }
  }
  run();
  return finish(matches_f32("skinned", skinned, reference()), argc, run);
}
