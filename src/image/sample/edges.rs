//! Which texels lie across each edge of a cube's faces, as a table with a byte for each edge.

/// The bits that name the next face.
pub const FACE_MASK: u32 = 7;
/// The other bits say how to walk that face's texels as the coordinate along the edge grows from 0.
pub const STARTS_RIGHT: u32 = 3;
pub const STARTS_BELOW: u32 = 4;
pub const IS_COLUMN: u32 = 5;
pub const IS_REVERSED: u32 = 6;

type Direction = [i32; 3];

/// The directions of s, t and the normal of each face, from the specification's "Cube Map Face Selection".
const FACES: [[Direction; 3]; 6] = [
    [[0, 0, -1], [0, -1, 0], [1, 0, 0]],
    [[0, 0, 1], [0, -1, 0], [-1, 0, 0]],
    [[1, 0, 0], [0, 0, 1], [0, 1, 0]],
    [[1, 0, 0], [0, 0, -1], [0, -1, 0]],
    [[1, 0, 0], [0, -1, 0], [0, 0, 1]],
    [[-1, 0, 0], [0, -1, 0], [0, 0, -1]],
];

/// For each face, its edges before and after s, and then before and after t.
pub fn table() -> Vec<u8> {
    let of_face =
        |face| [(0, -1), (0, 1), (1, -1), (1, 1)].map(|(axis, sign)| edge(face, axis, sign));
    FACES.into_iter().flat_map(of_face).collect()
}

fn edge(face: [Direction; 3], axis: usize, sign: i32) -> u8 {
    let outward = face[axis].map(|part| part * sign);
    let next = FACES.iter().position(|it| it[2] == outward).expect("a face for each direction");
    let on_next = |direction: Direction| {
        [0, 1].map(|own| (0..3).map(|at| FACES[next][own][at] * direction[at]).sum::<i32>())
    };
    let (side, walk) = (on_next(face[2]), on_next(face[1 - axis]));
    let flags = [
        (STARTS_RIGHT, side[0] > walk[0]),
        (STARTS_BELOW, side[1] > walk[1]),
        (IS_COLUMN, walk[1] != 0),
        (IS_REVERSED, walk[0] + walk[1] < 0),
    ];
    flags.iter().fold(next as u8, |bits, &(bit, is_set)| bits | u8::from(is_set) << bit)
}
